"""The features in a table of nodes: columns of numbers, lists of numbers, and lists of feature indices."""

import logging
import re
from typing import TypeAlias

import numpy as np
import scipy.sparse

from supernorm.data.own import cells
from supernorm.data.own.label_columns import CLASS_NAMES, free_columns, is_identifier
from supernorm.data.own.labels import Labels
from supernorm.data.own.node_tables import NodeRows, is_triples
from supernorm.data.own.questions import ask
from supernorm.data.own.table import Table, listed, say_left
from supernorm.errors import DataError

log = logging.getLogger(__name__)

MAX_INDEX = 100_000
_FEWEST_TELLING = 10  # labels other than the commonest; with fewer, a column may follow them by chance
Features: TypeAlias = np.ndarray | scipy.sparse.csr_matrix


def _stem(name: str) -> str:
    """The same for `label`, `Labels` and `node_label`."""
    return re.sub(r"^node|e?s$", "", cells.plain(name)).removesuffix("s") or name


def _follows(values: np.ndarray, label: np.ndarray, may_be_one_hot: bool) -> bool:
    """Whether a column only restates the label: as codes of its classes, or as numbers that rise or fall with it."""
    pairs = np.unique(np.stack([label, values], 1)[~np.isnan(label) & ~np.isnan(values)], axis=0)
    labels, kinds = (len(np.unique(column)) for column in pairs.T)
    if kinds < 2 or len(pairs) > labels:
        return False
    if 2 * labels <= (~np.isnan(label)).sum():
        return kinds == labels or may_be_one_hot
    steps = np.diff(pairs[:, 1])
    return bool((steps > 0).all() or (steps < 0).all())


def _restating(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each column of `values`, whether it restates a label on so many rows that its name does not matter."""
    found = np.zeros(values.shape[1], bool)
    for label in labels.T:
        order = np.argsort(label)[: (~np.isnan(label)).sum()]
        if len(order) - np.unique(label[order], return_counts=True)[1].max(initial=0) < _FEWEST_TELLING:
            continue
        changes, is_new_label = np.diff(values[order], axis=0) != 0, np.diff(label[order]) != 0
        for column in np.flatnonzero((changes == is_new_label[:, None]).all(0)):
            found[column] |= _follows(values[:, column], label, may_be_one_hot=False)
    return found


def _is_label(rows: NodeRows, column: int, labels: Labels, is_shared: bool) -> bool:
    """By the label's name, or by a name for labels together with values that restate the label."""
    table, name = rows.table, rows.table.names[column]
    names = [*labels.names, labels.names[0].removesuffix(" 1")]  # or the list that they came from
    if is_shared and name in names:
        return True
    stems = {_stem(each) for each in names if not each.isdigit()}
    if _stem(name) in stems:
        return True
    has_stem = any(stem in cells.plain(name) for stem in stems if len(stem) > 2)
    if table.has_header:
        may_be_label = has_stem or bool(set(cells.words(name)) & {*CLASS_NAMES, "target"})
    else:
        may_be_label = column == len(table.names) - 1  # where LINQS and UCI put it
    if not may_be_label:
        return False
    values = table.each(column, lambda text: cells.number(text.replace(",", "."), "point")).astype(np.float64)
    return any(_follows(values, label, has_stem) for label in labels.values[rows.nodes].T)


def _sparse(
    table: Table, rows: np.ndarray, indices: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> Features:
    if shape[1] > MAX_INDEX or (indices < 0).any():
        raise DataError(
            f"{table.path}: feature indices must be from 0 to {MAX_INDEX - 1:,}. Number them anew."
        )
    first = np.unique(rows * shape[1] + indices, return_index=True)[1]
    return scipy.sparse.csr_matrix((values[first], (rows[first], indices[first])), shape, np.float32)


def _are_indices(table: Table, column: int, lists: list[list[str]], chosen: str) -> bool:
    """Lists of values have one length, and lists of indices hardly repeat a number."""
    if chosen != "auto":
        return chosen == "indices"
    if "feature_amount" in table.names[column]:  # Geom-GCN's header
        return True
    repeating = sum(len(set(items)) < len(items) for items in lists)
    distinct = {item for items in lists for item in items}
    if len({len(items) for items in lists}) > 1:
        return 2 * repeating < len(lists) and all(map(cells.whole_id, distinct))
    may_be_indices = not repeating and all(map(str.isdecimal, distinct)) and bool(distinct - {"0", "1"})
    if may_be_indices and table.names[column] != "feat":  # DGL's holds values
        ask(
            f"{table.first([column], np.ones(1, bool))} may list a node's feature values, or which features it has.",
            {"if they are values": {"lists": "values"}, "if they are indices": {"lists": "indices"}},
        )
    return False


def _listed_features(table: Table, column: int, chosen: str) -> Features:
    lists = [cells.items(text) for text in table.column(column)]
    if not _are_indices(table, column, lists, chosen):
        values = table.spread(column)
        return values.numbers(range(len(values.names)))
    lists = [[cells.whole_id(item) or item for item in items] for items in lists]
    wrong = np.array([not all(item.isdecimal() and len(item) < 10 for item in items) for items in lists])
    if wrong.any():
        raise DataError(f"{table.first([column], wrong)} is no list of feature indices. Correct it.")
    indices = np.array([int(item) for items in lists for item in items], np.int64)
    rows = np.repeat(np.arange(len(table)), [len(items) for items in lists])
    declared = re.search(r"feature_amount:(\d{1,9})", table.names[column])  # the largest index
    width = 1 + max(int(indices.max(initial=0)), int(declared[1]) if declared else 0)
    log.info("%s: %r lists each node's feature indices, of %d.", table.path, table.names[column], width)
    return _sparse(table, rows, indices, np.ones(len(rows)), (len(table), width))


def _from_triples(rows: NodeRows, nodes: int) -> Features:
    table = rows.table
    indices, values = table.integers(table.called(["featureid"]))[:, 0], np.ones(len(table))
    if columns := table.called(["value"]):
        values = table.numbers(columns)[:, 0]
    return _sparse(table, rows.nodes, indices, values, (nodes, int(indices.max()) + 1))


def node_features(
    rows: NodeRows, nodes: list[str], labels: Labels | None, is_shared: bool, lists: str
) -> Features:
    """float32, one row a node. `is_shared` says that the labels come from the same table."""
    table, key, numbers = rows
    if is_triples(table):
        return _from_triples(rows, len(nodes))
    if len(numbers) < len(nodes):
        lacking = [nodes[node] for node in np.setdiff1d(np.arange(len(nodes)), numbers)]
        raise DataError(
            f"{table.path} has no row for the nodes {listed(lacking)}. Give every node its features."
        )
    # Sorted, so that the columns' order leaves no trace.
    free = sorted(free_columns(table, key), key=lambda at: (len(table.names[at]), table.names[at].casefold()))
    if labels is not None:
        taken = [at for at in free if _is_label(rows, at, labels, is_shared)]
        free = [at for at in free if at not in taken]
        if taken and not is_shared:
            log.info(
                "%s: %s is the label, and no feature.", table.path, listed([table.names[at] for at in taken])
            )
    filled = [
        at
        for at in free
        if table.codes[:, at].any() and not (table.has_header and is_identifier(table, at, key))
    ]
    of_lists = [at for at in filled if table.holds_lists(at)]
    of_numbers = [at for at in filled if at not in of_lists and table.numeric_share(at) > 0]
    values = table.numbers(of_numbers)
    if labels is not None and (restates := _restating(values, labels.values[numbers])).any():
        taken = np.array(of_numbers)[restates].tolist()
        names = listed([table.names[at] for at in taken])
        log.warning("%s: %s only restates the label, so it is no feature.", table.path, names)
        free, of_numbers = ([at for at in columns if at not in taken] for columns in (free, of_numbers))
        values = values[:, ~restates]
    if not (used := of_numbers + of_lists):
        raise DataError(
            f"{table.path} has no columns of numbers to serve as features. Add some, or leave it out."
        )
    log.info("%s: the features are %s.", table.path, listed([table.names[at] for at in used]))
    say_left(table.path, "columns", (table.names[at] for at in free if at not in used))
    parts = [values, *(_listed_features(table, at, lists) for at in of_lists)]
    if any(map(scipy.sparse.issparse, parts)):
        blocks = [scipy.sparse.csr_matrix(part) for part in parts]
        return scipy.sparse.hstack(blocks, "csr", np.float32)[np.argsort(numbers)]
    return np.hstack(parts).astype(np.float32)[np.argsort(numbers)]
