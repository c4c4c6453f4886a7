"""Writes rows that hold users' names as CSV."""

import sys
from collections import UserString
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from supernorm.data.own.cells import number
from supernorm.reporting.tables import csv_text
from supernorm.storage import write_atomically


def _cell(value: Any) -> Any:
    """A signed number is no formula, so it is kept from `csv_text`'s apostrophe."""
    is_signed = isinstance(value, str) and value.startswith(("-", "+")) and number(value, "point") is not None
    return UserString(value) if is_signed else value


def write_rows(rows: Iterable[Sequence[Any]], output: str | None = None) -> None:
    """To the file `output`, else to standard output; in UTF-8 whatever the locale."""
    content = memoryview(csv_text([_cell(value) for value in row] for row in rows).encode())
    if output:
        return write_atomically(Path(output).absolute(), bytes(content))
    while content:
        content = content[sys.stdout.buffer.write(content) :]
