"""Runs each page's Python blocks in order, as a reader would."""

import re
import textwrap
from pathlib import Path

import pytest

from supernorm.errors import DataUnavailableError

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTRAS = ("torch_geometric", "rdkit")


def python_blocks(text):
    """Padded with blank lines, so that a traceback shows the page's own line numbers."""
    found = re.finditer(r"^ *```python\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, each.start(1)) + textwrap.dedent(each[1]) for each in found]


def test_blocks_are_found():
    assert python_blocks("```sh\nls\n```\n- item\n  ```python\n  x = 1\n  ```\n") == ["\n" * 5 + "x = 1\n"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page.read_text(encoding="utf-8")):
        try:
            exec(compile(block, str(page), "exec"), namespace)
        except DataUnavailableError as error:
            pytest.skip(f"the rest of the page needs a dataset: {error}")
        except ModuleNotFoundError as error:
            if error.name not in EXTRAS:
                raise
            pytest.skip(f"the rest of the page needs {error.name}")
