"""Every page of the manual against the product: its Python, its commands, its settings, paths and links."""

import contextlib
import dis
import importlib.util
import itertools
import shlex
from pathlib import Path

import pytest

from supernorm.config import composing
from supernorm.config.hydra_setup import configs
from supernorm.errors import DataUnavailableError, InputError, missing_dgl
from supernorm.settings import OwnFiles, RunSpec
from supernorm.settings.custom import CustomLayer
from tests.manual import markup
from tests.manual.readers_files import save_modules
from tests.manual.rehearsal import Rehearsal, is_option

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What the product says when it needs an optional package.
ASKS_FOR = {
    "dgl": "needs DGL, which is not installed",
    "torch_geometric": "pip install 'supernorm[pyg]'",
    "rdkit": "pip install 'supernorm[chem]'",
}
ABSENT = [name for name in ASKS_FOR if importlib.util.find_spec(name) is None]


def read(page):
    return page.read_text(encoding="utf-8")


def python_blocks(text):
    return markup.blocks(text, "python")


def each_page(*finders):
    """The pages in which the finders find something."""
    pages = [page for page in PAGES if any(find(read(page)) for find in finders)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def asks_for(error, package):
    """Whether the package failed to import, or the product says that it is not installed."""
    return ASKS_FOR[package] in str(error) or f"No module named '{package}'" in str(error)


@contextlib.contextmanager
def unless_lacking(reasons, absent=ABSENT):
    """Notes, rather than raises, the error for a dataset or an optional package that is not at hand."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, DataUnavailableError) or any(asks_for(error, name) for name in absent)):
            raise
        reasons.append(str(error).strip().partition("\n")[0])


def run_examples(blocks, name, absent=ABSENT):
    """Returns why blocks were left out. One is also left out if it needs a name from such a block."""
    namespace, reasons, unbound = {"__name__": "__main__"}, [], set()
    for block in blocks:
        code, before = compile(block, name, "exec"), len(reasons)
        try:
            with unless_lacking(reasons, absent):
                exec(code, namespace)
        except NameError as error:
            if error.name not in unbound:
                raise
            reasons.append(str(error))
        if len(reasons) > before:
            stores = (each for each in dis.get_instructions(code) if each.opname == "STORE_NAME")
            unbound |= {each.argval for each in stores}
    return reasons


def is_setting(key):
    group, name, *deeper = key.split(".")
    settings = RunSpec.model_fields[group].annotation
    if deeper:
        return name == "custom" and deeper[0] in CustomLayer.model_fields
    return name in settings.model_fields or (group == "dataset" and name in OwnFiles.model_fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_something_on_the_page_is_checked(page):
    """A link does not count: that it resolves says nothing of the page's own statements."""
    finders = python_blocks, markup.commands, markup.settings, markup.keys, markup.variables, markup.paths
    assert any(find(read(page)) for find in finders)


@each_page(python_blocks)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    save_modules(read(page))
    if reasons := run_examples(python_blocks(read(page)), str(page)):
        pytest.skip(f"{len(reasons)} blocks were left out: {reasons[0]}")


@each_page(markup.commands)
def test_the_commands_are_accepted(page, cli):
    rehearsal, reasons = Rehearsal(cli, read(page)), []
    for words, is_inline in markup.commands(read(page)):
        try:
            with unless_lacking(reasons):
                rehearsal.check(words, is_inline)
        except (AssertionError, InputError) as error:
            pytest.fail(f"{page.name}: {shlex.join(words)}\n{error}")
    if reasons:
        pytest.skip(f"{len(reasons)} commands were left out: {reasons[0]}")


@each_page(markup.settings)
def test_the_settings_exist(page):
    with configs():
        assert composing.compose(markup.settings(read(page)))


@each_page(markup.keys)
def test_the_keys_are_settings(page):
    attributes = {"model.supernorm_report"}  # of a Python variable
    assert [key for key in markup.keys(read(page)) if not is_setting(key) and key not in attributes] == []


@each_page(markup.paths)
def test_the_paths_exist(page):
    """They start at the repository or at the package."""
    for path in markup.paths(read(page)):
        pattern = path.replace("NAME", "*").rstrip("/")
        assert any([*ROOT.glob(pattern), *ROOT.glob(f"supernorm/{pattern}")]), f"{page.name} names {path}"


@each_page(markup.variables)
def test_the_variables_are_read(page, cli):
    source = "".join(map(read, [ROOT / "Makefile", *ROOT.glob("supernorm/**/*.py")]))
    options = {}
    for word in dict.fromkeys(markup.variables(read(page))):
        if is_option(name := word.partition("=")[0], "reproduce-table2"):
            options.setdefault(name, []).append(word)
        else:
            assert f"$({name})" in source or f'"{name}"' in source, f"nothing reads {name}"
    for words in itertools.zip_longest(*options.values()):
        Rehearsal(cli, "").check(["make", "reproduce-table2", *filter(None, words)])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_resolve(page):
    for path, anchor in markup.links(read(page)):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor and target.suffix == ".md":
            assert anchor in markup.anchors(read(target)), f"{page.name} links to {path}#{anchor}"


def test_the_parts_of_a_page_are_found():
    text = """# The `p` of [Table 1](a.md#b), again
```sh
# no heading
X=1 .venv/bin/supernorm train \\
    seed=1 | head  # a comment
pip install . && make test
```
- `make
  help`, `model.layers=4`, `ONLY="a=b c=d"`, `x[0](y)`, [web](https://example.org), [up](#top)
- `trainer.epochs`, `ops/torch.py`, `tests/samples/`, `raw/`, `my_norms.py`. Add `ops/mine.py`.
  ```python
  x = 1
  ```
"""
    assert python_blocks(text) == ["\n" * 11 + "x = 1\n"]
    assert markup.commands(text) == [
        (["supernorm", "train", "seed=1"], False),
        (["make", "test"], False),
        (["make", "help"], True),
    ]
    assert (markup.settings(text), markup.variables(text)) == (["model.layers=4"], ["ONLY=a=b c=d"])
    assert (markup.keys(text), markup.paths(text)) == (["trainer.epochs"], ["ops/torch.py", "tests/samples/"])
    assert markup.links(text) == [("a.md", "b"), ("", "top")]
    assert markup.anchors(text) == {"the-p-of-table-1-again"}


def test_only_a_package_that_is_absent_excuses_an_example(monkeypatch):
    monkeypatch.setitem(ASKS_FOR, "no_such_package", "needs that")
    lacking, both = "import no_such_package as graph", ["no_such_package", "dgl"]
    asking = f"raise ValueError({str(missing_dgl('That'))!r})"
    assert len(run_examples([lacking, "size = graph.size", "size", asking, "x = 1"], "page", both)) == 4
    for blocks, absent, error in (
        ([lacking], [], ModuleNotFoundError),
        ([lacking, "grahp"], both, NameError),
        (["raise ValueError('Expected a DGLGraph')"], both, ValueError),
        (["from supernorm.graph.from_dgl import nothing"], both, ImportError),
    ):
        with pytest.raises(error):
            run_examples(blocks, "page", absent)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("supernorm trian", "invalid choice"),
        ("supernorm train --safe", "lacks one of"),
        ("supernorm report --result-folder x", "parser refuses"),
        ("supernorm train dataset=cora model.depth=4", "model.depth"),
        ("supernorm train dataset=cora model.layers=-1", "model.layers"),
        ("supernorm train dataset=cora seed=0,1", "needs -m"),
        ("supernorm train -m dataset=cora norm=none,hypernorm", "hypernorm"),
        ("supernorm compare dataset=regular --norms hypernorm", "hypernorm"),
        ("supernorm factors edges.txt --formula other", "other"),
        ("supernorm data coral", "coral"),
        ("supernorm reproduce demo --only model=sign", "sign"),
        ("make reproduce-table99", "table99"),
        ("make reproduce-demo SEED=3", "does not read SEED"),
        ("make reproduce-demo BUDGET=soon", "parser refuses"),
        ("make tests-gpu", "tests-gpu"),
    ],
)
def test_an_untrue_command_is_caught(cli, command, cause):
    with pytest.raises((AssertionError, InputError), match=cause):
        Rehearsal(cli, "").check(command.split(), is_inline=True)
