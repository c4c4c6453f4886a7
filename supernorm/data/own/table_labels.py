"""The values in a table's label columns: numbers, yes and no, classes, gaps and censored values."""

import logging
import math
import re

import numpy as np

from supernorm.data.own import cells
from supernorm.data.own.label_columns import CLASS_NAMES, is_relation, is_text, label_columns, mask_columns
from supernorm.data.own.labels import Labels
from supernorm.data.own.questions import Readings, ask
from supernorm.data.own.table import Table, listed
from supernorm.errors import DataError
from supernorm.settings import OwnFiles

log = logging.getLogger(__name__)


def _may_be_classes(table: Table, columns: list[int], metric: str) -> bool:
    if len(columns) > 1 or metric not in ("auto", "accuracy"):
        return False
    return all(cells.whole_id(text) or not cells.is_number(text) for text in table.distinct(columns[0]))


def _with_gaps(table: Table, columns: list[int], files: OwnFiles) -> Table:
    """Empties the cells that mean no label. `NA` is a gap among numbers, and may be a class among words."""
    worded = [at for at in columns if is_text(table, at)]
    table = table.without([at for at in columns if at not in worded], ["na"])
    table = table.without(columns, cells.GAPS)
    doubtful = [text for at in columns for text in table.distinct(at) if text and cells.may_be_missing(text)]
    if files.minus_one == "unlabelled":
        table = table.without(worded, ["-1"])
    elif files.minus_one == "auto" and any("-1" in table.distinct(at) for at in worded):
        doubtful.append("-1")
    if files.missing is not None or not doubtful:
        return table
    doubtful = list(dict.fromkeys(doubtful))
    readings: Readings = {"if it means no label": {"missing": doubtful}}
    if _may_be_classes(table, columns, files.metric):
        if len(doubtful) > 1:
            readings |= {f"if only {text!r} does": {"missing": [text]} for text in doubtful}
        readings["if it is a class"] = {"missing": []}
    marked = np.stack([table.each(at, doubtful.__contains__) for at in columns], 1)
    doubt = f"{table.first(columns, marked)} may stand for a missing label ({marked.sum():,} in all)."
    if len(doubtful) > 1:
        doubt += f" So may {listed(doubtful[1:])}."
    ask(doubt, readings)
    return table.without(columns, doubtful)


def _relations(table: Table, label: int, relations: list[int]) -> list[int]:
    """Those that bear on this label: of several, the ones that are named after it."""
    stems = {
        at: re.sub("relation|qualifier|operator|modifier|sign", "", cells.plain(table.names[at]))
        for at in relations
    }
    return [at for at in relations if stems[at] and stems[at] in cells.plain(table.names[label])] or relations


def _without_bounds(table: Table, columns: list[int], files: OwnFiles) -> Table:
    """Settles the censored values, whose sign stands in the cell or in a column of its own."""
    relations = [at for at in range(len(table.names)) if at not in columns and is_relation(table, at)]
    censored, example = np.zeros((len(table), len(columns)), bool), ""
    for place, label in enumerate(columns):
        signs = _relations(table, label, relations)
        if table.censored(label) and files.metric != "accuracy":
            signs = [label, *signs]
        for at in signs:
            marked = table.each(at, cells.has_bound_sign) & (table.codes[:, label] > 0)
            censored[:, place] |= marked
            if marked.any() and not example:
                example = table.first([at], marked)
    if not example:
        return table
    if files.censored == "auto":
        readings: Readings = {
            "to leave them out": {"censored": "drop"},
            "to learn each bound as if it were exact": {"censored": "exact"},
        }
        if not relations and _may_be_classes(table, columns, files.metric):
            readings["if the labels are classes"] = {"metric": "accuracy"}
        ask(f"{example} marks a censored value, which is only a bound ({censored.sum():,} in all).", readings)
    if files.censored == "exact":
        return table.rewritten(columns, cells.without_bound_sign)
    log.info("%s: %d censored labels are left out.", table.path, censored.sum())
    return table.emptied(columns, censored)


def _is_classes(table: Table, column: int, metric: str) -> bool:
    """Whether the cells' texts are the classes. A word such as `unknown` that is still there is one."""
    if not _may_be_classes(table, [column], metric) and not is_text(table, column):
        return False
    if any(text and cells.may_be_missing(text) for text in table.distinct(column)):
        return metric in ("auto", "accuracy")
    if metric == "accuracy":
        return table.numeric_share(column) < 0.5 or bool(table.censored(column))
    return metric == "auto" and is_text(table, column)


def _labels(table: Table, columns: list[int], metric: str) -> Labels:
    names, first = [table.names[at] for at in columns], columns[0]
    if len(columns) == 1 and table.holds_lists(first):
        lists = table.spread(first)
        return Labels(lists.names, lists.numbers(range(len(lists.names)), missing=True), table.place)
    if len(columns) == 1 and _is_classes(table, first, metric):
        words = sorted(filter(None, table.distinct(first)))
        numbering = {word: float(number) for number, word in enumerate(words)}
        classes = table.each(first, lambda text: numbering.get(text, math.nan))
        return Labels(names, classes[:, None], table.place, words, True)
    if len(columns) > 1 and (worded := [table.names[at] for at in columns if is_text(table, at)]):
        raise DataError(
            f"{table.path}: classes such as {worded[0]!r} are learned alone. "
            "Give dataset.label_columns that column, or only columns of numbers."
        )
    is_numeric = np.array([table.numeric_share(at) >= 0.5 or is_text(table, at) for at in columns])
    values = np.empty((len(table), len(columns)))
    values[:, is_numeric] = table.numbers(np.array(columns)[is_numeric].tolist(), missing=True)
    for at in np.flatnonzero(~is_numeric).tolist():
        values[:, at] = table.truths(columns[at])
    return Labels(names, values, table.place, (), not table.has_header or _names_classes(names[0], values))


def _names_classes(name: str, values: np.ndarray) -> bool:
    """`y` names regression targets too, so its values must run as the numbers of classes do."""
    if cells.plain(name) != "y":
        return cells.plain(name) in CLASS_NAMES
    distinct = np.unique(values[values >= 0])
    return bool((distinct[:1] <= 1).all() and (np.diff(distinct) == 1).all())


def table_labels(table: Table, key: int, files: OwnFiles, has_features: bool = False) -> Labels:
    """`key` is the column that says whose labels they are."""
    if files.missing:
        others = [at for at, name in enumerate(table.names) if at != key and "mask" not in name.lower()]
        table = table.without(others, files.missing)
    columns = label_columns(table, key, files, has_features)
    for at in columns:
        if all(map(cells.is_missing, table.distinct(at))):
            raise DataError(f"{table.path}: the column {table.names[at]!r} is empty. Choose another label.")
    table = _without_bounds(_with_gaps(table, columns, files), columns, files)
    labels = _labels(table, columns, files.metric)
    for place, at in enumerate(columns):
        for mask in sorted(set(mask_columns(table, at)) - set(columns)):
            log.info("%s: %r is missing where %r is 0.", table.path, table.names[at], table.names[mask])
            hidden = table.truths(mask) == 0
            labels.values[hidden, place if len(columns) > 1 else slice(None)] = np.nan
    return labels
