"""A table of text, and its columns as numbers or names. Every complaint gives the line."""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from supernorm.data.own import cells
from supernorm.errors import DataError

log = logging.getLogger(__name__)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:8]) + f" and {len(names) - 8:,} more" * (
        len(names) > 8
    )


@dataclass(frozen=True, eq=False)
class Table:
    """Cell (r, c) holds `texts[codes[r, c]]`, and row r starts on line `lines[r]`.

    Attributes:
        names: the header's names, or without a header the columns' numbers from 1.
        decimal: `point` or `comma`, or `auto` to tell from the values.
    """

    path: Path
    names: list[str]
    has_header: bool
    codes: np.ndarray
    texts: list[str]
    lines: np.ndarray
    separator: str
    decimal: str

    def __len__(self) -> int:
        return len(self.codes)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def column(self, column: int) -> list[str]:
        return [self.texts[code] for code in self.codes[:, column].tolist()]

    def called(self, names: Collection[str]) -> list[int]:
        """The columns whose `plain` name is among `names`."""
        return [column for column, name in enumerate(self.names) if cells.plain(name) in names]

    def find(self, wanted: str) -> int:
        """The column of that name, in any case, or of that number."""
        found = [column for column, name in enumerate(self.names) if name == wanted]
        found = found or self.called([cells.plain(wanted)])
        if not found and wanted in map(str, range(1, len(self.names) + 1)):
            return int(wanted) - 1
        if len(found) != 1:
            raise DataError(
                f"{self.path} has {len(found) or 'no'} columns named {wanted!r}. "
                f"Choose one of {listed(self.names)}, or give its number from 1."
            )
        return found[0]

    def _distinct(self, columns: Sequence[int]) -> tuple[list[str], np.ndarray]:
        """The columns' distinct texts, and each cell's index among them."""
        codes = self.codes[:, list(columns)]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        return [self.texts[code] for code in np.flatnonzero(used)], (np.cumsum(used, dtype=np.int32) - 1)[
            codes
        ]

    def _first(self, columns: Sequence[int], wrong: np.ndarray) -> str:
        """Names the first cell that is `wrong`."""
        row, at = divmod(int(wrong.argmax()), len(columns))
        text = self.texts[self.codes[row, columns[at]]]
        return f"{self.place(row)}, column {self.names[columns[at]]!r}: {text[:60]!r}"

    def numeric_share(self, column: int) -> float:
        """How many of the filled cells among the first thousand hold numbers."""
        texts = [self.texts[code] for code in self.codes[:, column][:1000].tolist()]
        filled = [text for text in texts if not cells.is_missing(text)]
        return sum(map(cells.is_number, filled)) / len(filled) if filled else 1.0

    def numbers(self, columns: Sequence[int], missing: bool = False) -> np.ndarray:
        """float64 (rows, columns). With `missing`, an empty cell is NaN rather than an error."""
        texts, index = self._distinct(columns)
        has_commas = any("," in text for text in texts)
        styles = ["comma", "point"] if has_commas else ["point"]
        readings = [
            np.array([math.nan if (value := cells.number(text, style)) is None else value for text in texts])
            for style in (styles if self.decimal == "auto" else [self.decimal])
        ]
        values, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
        wrong = ~(np.abs(values) < np.finfo(np.float32).max)
        if missing:
            wrong &= ~np.array([cells.is_missing(text) for text in texts], bool)
        if wrong.any():
            remedy = "Correct it, or leave it empty" if missing else "Correct it"
            raise DataError(f"{self._first(columns, wrong[index])} is not a finite number. {remedy}.")
        known = ~np.isnan(values)
        if others and self.separator != ";" and not np.isnan(others[0][known]).any():
            raise DataError(
                f"{self._first(columns, (known & (values != others[0]))[index])} may have a decimal comma or "
                "grouped thousands. Set dataset.decimal=comma or dataset.decimal=point."
            )
        return values[index]

    def integers(self, columns: Sequence[int]) -> np.ndarray:
        values = self.numbers(columns)
        if (wrong := (values % 1 != 0) | (np.abs(values) >= 2**53)).any():
            raise DataError(f"{self._first(columns, wrong)} is not a whole number below 2^53. Correct it.")
        return values.astype(np.int64)

    def ids(self, columns: Sequence[int]) -> tuple[list[str], np.ndarray]:
        """The distinct node names in order of appearance, and each cell's index among them."""
        texts, index = self._distinct(columns)
        wholes = [cells.whole_id(text) for text in texts]
        odd = np.array([whole is None for whole in wholes])
        mostly_numbers = odd[index].mean() < 0.5
        gaps = [not text or (mostly_numbers and cells.is_placeholder(text)) for text in texts]
        if any(gaps):
            raise DataError(
                f"{self._first(columns, np.array(gaps)[index])} is not a node's name. Fill it in."
            )
        if not odd.any():
            texts = [whole or "" for whole in wholes]
        elif mostly_numbers:
            log.warning(
                "%s is read as a node's name, though most are numbers.", self._first(columns, odd[index])
            )
        numbering: dict[str, int] = {}
        renumbered = np.empty(len(texts), np.int64)
        for at in np.argsort(np.unique(index, return_index=True)[1]).tolist():
            renumbered[at] = numbering.setdefault(texts[at], len(numbering))
        return list(numbering), renumbered[index]
