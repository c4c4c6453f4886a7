"""Finds a table's label columns, and tells from their values what is to be learned."""

import logging
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from supernorm.data.own import cells
from supernorm.data.own.table import Table, listed
from supernorm.data.splits import PARTS, Splits
from supernorm.errors import DataError

log = logging.getLogger(__name__)

MAX_CLASSES = 10_000
FEWEST_IN_CLASS = 3  # one for each split
_BOOKKEEPING = re.compile(
    r"(?i:(.*[\W_])?(c?id|idx|index|name)|num(ber)?|no\.?|row|#|unnamed.*|)|.*[a-z]I[Dd]"
)
_CLASS_NAMES = ("class", "classes", "label", "labels", "category", "community", "group", "y")
_TRUTH = dict.fromkeys(("true", "yes", "active"), 1.0) | dict.fromkeys(("false", "no", "inactive"), 0.0)
_PARTS = {"training": "train", "val": "valid", "validation": "valid", "dev": "valid", "testing": "test"}


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels as a file has them.

    Attributes:
        values: float64 (rows, columns), NaN where missing.
        place: says where a row is, for messages.
        words: for a column of text, the classes that `values` number.
        countable: whether whole numbers are known to be classes rather than amounts.
    """

    names: list[str]
    values: np.ndarray
    place: Callable[[int], str]
    words: Sequence[str] = ()
    countable: bool = False

    def first(self, wrong: np.ndarray) -> str:
        row, column = divmod(int(wrong.argmax()), len(self.names))
        value = self.values[row, column]
        shown = repr(self.words[int(value)][:60]) if self.words else f"{value:g}"
        return f"{self.place(row)}, column {self.names[column]!r}: {shown}"


def split_column(table: Table) -> int | None:
    return next(iter(table.called(["split"])), None)


def given_parts(table: Table) -> np.ndarray | None:
    """Each row's index in `PARTS` according to the column `split`; -1 where that is empty."""
    if (column := split_column(table)) is None:
        return None
    parts = [_PARTS.get(text.lower(), text.lower()) for text in table.column(column)]
    for row, part in enumerate(parts):
        if part and part not in PARTS:
            raise DataError(f"{table.place(row)}: the split {part[:60]!r} is none of train, valid and test.")
    return np.array([PARTS.index(part) if part else -1 for part in parts])


def splits_of(parts: np.ndarray) -> Splits:
    return {name: np.flatnonzero(parts == part) for part, name in enumerate(PARTS)}


def _is_truth(table: Table, column: int) -> bool:
    texts = [text.lower() for text in table.column(column) if not cells.is_missing(text)]
    return 2 * sum(text in _TRUTH for text in texts) > len(texts) and len(set(texts) & set(_TRUTH)) > 1


def _is_text(table: Table, column: int) -> bool:
    return table.numeric_share(column) < 0.5 and not _is_truth(table, column)


def _detected(table: Table, key: int) -> list[int]:
    """Every column of numbers or truth values that is no identifier; else the one column of classes."""
    others = [column for column in range(len(table.names)) if column not in (key, split_column(table))]
    free = [column for column in others if not _BOOKKEEPING.fullmatch(table.names[column])]
    text = [column for column in free if _is_text(table, column)]
    classes = [column for column in text if 1 < len(np.unique(table.codes[:, column])) <= len(table) / 2]
    chosen = [column for column in free if column not in text]
    if not chosen or set(classes) & set(table.called(_CLASS_NAMES)):
        chosen += classes or text
    if not chosen:
        raise DataError(
            f"{table.path} has no column of labels among {listed(table.names)}. "
            "Add one, or name it with dataset.label_columns."
        )
    unused = [table.names[column] for column in others if column not in chosen]
    names = listed([table.names[column] for column in chosen])
    log.info("%s: the labels are %s.%s", table.path, names, f" Not used: {listed(unused)}." * bool(unused))
    return chosen


def _truth_values(table: Table, column: int) -> np.ndarray:
    texts = table.column(column)
    for row, text in enumerate(texts):
        if text.lower() not in _TRUTH and not cells.is_missing(text):
            raise DataError(
                f"{table.place(row)}, column {table.names[column]!r}: {text[:60]!r} is none of "
                f"{', '.join(_TRUTH)}. Correct it, leave it empty, or set dataset.metric=accuracy for classes."
            )
    return np.array([_TRUTH.get(text.lower(), math.nan) for text in texts])


def table_labels(table: Table, key: int, wanted: Sequence[str], metric: str) -> Labels:
    """The `wanted` columns, or those detected. `key` is the column that says whose labels they are."""
    columns = list(dict.fromkeys(table.find(name) for name in wanted)) or _detected(table, key)
    names = [table.names[column] for column in columns]
    is_worded = table.numeric_share(columns[0]) < 0.5 if metric == "accuracy" else _is_text(table, columns[0])
    if len(columns) == 1 and is_worded and metric in ("auto", "accuracy"):
        texts = table.column(columns[0])
        words = sorted({text for text in texts if not cells.is_missing(text)})
        numbering = {word: number for number, word in enumerate(words)}
        values = np.array([[numbering.get(text, math.nan)] for text in texts], np.float64)
        return Labels(names, values, table.place, words, True)
    if len(columns) > 1 and (text := [table.names[column] for column in columns if _is_text(table, column)]):
        raise DataError(
            f"{table.path}: a column of classes such as {text[0]!r} can only be learned alone. "
            f"Choose among {listed(names)} with dataset.label_columns."
        )
    truths = [column for column in columns if table.numeric_share(column) < 0.5 and _is_truth(table, column)]
    values, is_numeric = np.empty((len(table), len(columns))), ~np.isin(columns, truths)
    values[:, is_numeric] = table.numbers(
        [column for column in columns if column not in truths], missing=True
    )
    for column in truths:
        values[:, columns.index(column)] = _truth_values(table, column)
    return Labels(
        names, values, table.place, (), not table.has_header or cells.plain(names[0]) in _CLASS_NAMES
    )


def _binary(values: np.ndarray) -> np.ndarray:
    """Columns of -1 and 1 become 0 and 1."""
    signs = ((np.abs(values) == 1) | np.isnan(values)).all(0)
    return np.where(signs & (values == -1), 0, values)


def _metric(labels: Labels) -> str:
    values = _binary(labels.values)
    known = ~np.isnan(values)
    other = known & (values != 0) & (values != 1)
    if not other.any() and not labels.words:
        return "rocauc"
    shares = other.sum(0) / np.maximum(known.sum(0), 1)
    amounts = (shares > 0.1) & (known & (values % 1 != 0)).any(0)
    if (amounts | ~known.any(0)).all():
        return "rmse"
    if amounts.any():
        raise DataError(
            f"{labels.first(other & amounts)} is an amount, but {labels.names[int(amounts.argmin())]!r} holds "
            "only whole numbers. Choose columns of one kind with dataset.label_columns, or set dataset.metric=rmse."
        )
    if len(labels.names) == 1:
        distinct, counts = np.unique(values[known], return_counts=True)
        if counts.min() < FEWEST_IN_CLASS:
            other = values == distinct[counts.argmin()]
        elif labels.countable and not (distinct % 1).any():
            return "accuracy"
    raise DataError(
        f"{labels.first(other)} may be a mistake, a class or an amount. Correct it, or say what the labels are: "
        "dataset.metric=accuracy for classes, dataset.metric=rmse or mae for amounts."
    )


def interpreted(labels: Labels, metric: str) -> tuple[str, np.ndarray, list[str]]:
    """The metric, the labels as a `Dataset` holds them, and any classes' names. A missing class is 0."""
    values, known = labels.values, ~np.isnan(labels.values)
    if not known.any():
        raise DataError(
            f"{labels.place(0)}: {listed(labels.names)} has no labels, here or below. Fill some in."
        )
    metric = _metric(labels) if metric == "auto" else metric
    if metric == "rocauc":
        values = _binary(values)
        if (wrong := known & (values != 0) & (values != 1)).any():
            raise DataError(
                f"{labels.first(wrong)} is neither 0 nor 1. Correct it, or change dataset.metric."
            )
    if metric != "accuracy":
        return metric, values.astype(np.float32), []
    if len(labels.names) > 1:
        raise DataError(
            f"Accuracy needs one of {listed(labels.names)}. Choose it with dataset.label_columns."
        )
    if (wrong := known & (values % 1 != 0)).any():
        raise DataError(f"{labels.first(wrong)} is not a class. Correct it, or set dataset.metric=rmse.")
    distinct = np.unique(values[known])
    if not 2 <= len(distinct) <= MAX_CLASSES:
        raise DataError(
            f"{labels.names[0]!r} holds {len(distinct):,} classes, and there must be 2 to {MAX_CLASSES:,}. "
            "Choose another column with dataset.label_columns."
        )
    classes = np.searchsorted(distinct, np.where(known, values, distinct[0])[:, 0]).astype(np.int64)
    return metric, classes, list(labels.words) or [str(int(value)) for value in distinct]
