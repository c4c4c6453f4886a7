"""A caller's list of SMILES, nodes or pairs, as a table with one row an item."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from supernorm.data.dataset import Task
from supernorm.data.own.table import Table
from supernorm.errors import InputError

TITLES = {"graph": ["smiles"], "node": ["node"], "link": ["source", "target"]}


def _plain(value: Any) -> Any:
    """Arrays and tensors as lists, and their scalars as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _cells(item: Any) -> list[str]:
    is_row = isinstance(item := _plain(item), Iterable) and not isinstance(item, str)
    return ["" if cell is None else str(_plain(cell)).strip() for cell in (item if is_row else [item])]


def list_table(items: Any, task: Task) -> Table:
    titles = TITLES[task]
    is_list = isinstance(items, Iterable) and not hasattr(items, "columns")
    rows = list(map(_cells, _plain(items))) if is_list else []
    if not is_list or any(len(row) != len(titles) for row in rows):
        raise InputError(f"Expected a list in which each item is a {' and a '.join(titles)}.")
    return Table.of(Path("The list"), titles, enumerate(rows, 1), len(titles), True, "", "auto", "item")
