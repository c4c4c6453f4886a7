"""A folder in TUDataset's or OGB's layout."""

from pathlib import Path

import numpy as np

from supernorm.data.catalog import ATOM_VOCABULARY, BOND_VOCABULARY
from supernorm.data.dataset import Task
from supernorm.data.edges import offsets
from supernorm.data.own.graphs import Graphs, check_size
from supernorm.data.own.labels import Labels
from supernorm.data.own.reading import read_table
from supernorm.data.own.table import Table, listed
from supernorm.data.pickles import read_pickle
from supernorm.data.splits import PARTS, Splits
from supernorm.errors import DataError
from supernorm.settings import OwnFiles


def _found(stem: Path) -> Path | None:
    return next((path for path in (stem, stem.with_name(f"{stem.name}.gz")) if path.is_file()), None)


def _table(path: Path, rows: int | None = None, width: int | None = None, gaps: bool = False) -> Table:
    table = read_table(_found(path) or path, header=False, positional=gaps)
    for found, expected, what in ((len(table), rows, "rows"), (len(table.names), width, "columns")):
        if expected not in (None, found):
            raise DataError(
                f"{table.path} has {found:,} {what} where {expected:,} belong. Check the folder's files."
            )
    return table


def _integers(path: Path, rows: int | None = None) -> np.ndarray:
    table = _table(path, rows)
    return table.integers(range(len(table.names)))


def _numbers(path: Path, rows: int) -> np.ndarray:
    table = _table(path, rows)
    return table.numbers(range(len(table.names)))


def _within(table: Table, low: int, high: np.ndarray | int) -> np.ndarray:
    """The table's whole numbers less `low`; they must be below `high` then."""
    values = table.integers(range(len(table.names))) - low
    if (wrong := ((values < 0) | (values >= high)).any(1)).any():
        raise DataError(
            f"{table.place(int(wrong.argmax()))} names a node or graph that does not exist. Correct it."
        )
    return values


def _labels(path: Path, rows: int, countable: bool = True) -> Labels:
    table = _table(path, rows, gaps=True)
    names = [f"label {name}" for name in table.names] if len(table.names) > 1 else ["label"]
    return Labels(names, table.numbers(range(len(names)), missing=True), table.place, (), countable)


def _tu(folder: Path, name: str) -> Graphs:
    def path(part: str) -> Path:
        return folder / f"{name}_{part}.txt"

    indicator = _table(path("graph_indicator"), width=1)
    graph = indicator.integers([0])[:, 0]
    if (falls := np.diff(graph) < 0).any():
        raise DataError(
            f"{indicator.place(int(falls.argmax()) + 1)}: the nodes must be listed graph by graph."
        )
    sizes = np.unique(graph, return_counts=True)[1]
    pairs = _within(_table(path("A"), width=2), 1, len(graph))
    features, labels = None, None
    if _found(path("node_labels")):
        features = _integers(path("node_labels"), len(graph))
    elif _found(path("node_attributes")):
        features = _numbers(path("node_attributes"), len(graph))
    edge_features = _integers(path("edge_labels"), len(pairs)) if _found(path("edge_labels")) else None
    for part in ("graph_attributes", "graph_labels"):
        if _found(path(part)):
            labels = _labels(path(part), len(sizes), part == "graph_labels")
    return Graphs(folder, "graph", sizes, pairs, features, edge_features, labels)


def _ogb_splits(folder: Path, chosen: str, task: Task, rows: int) -> Splits | None:
    names = sorted(path.name for path in folder.glob("split/*") if path.is_dir())
    if chosen == "random" or (chosen == "auto" and not names):
        return None
    if chosen not in names and (chosen != "auto" or len(names) > 1):
        raise DataError(
            f"{folder} has the splits {listed([*names, 'random'])}. Choose one with dataset.split."
        )
    place = folder / "split" / (chosen if chosen in names else names[0])
    if task != "link":
        return {part: _within(_table(place / f"{part}.csv", width=1), 0, rows)[:, 0] for part in PARTS}
    try:
        contents = {part: read_pickle(place / f"{part}.pt") for part in PARTS}
        splits = {part: content["edge"] for part, content in contents.items()}
        splits |= {f"{part}_negative": contents[part]["edge_neg"] for part in PARTS[1:]}
        return {name: np.array(pairs, np.int64).reshape(-1, 2) for name, pairs in splits.items()}
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"{place} is not a split of links ({error!r}). Set dataset.split=random.") from error


def _fits(values: np.ndarray | None, vocabulary: tuple[int, ...]) -> bool:
    """Whether these are OGB's features of atoms or bonds; ogb 1.3.6 has one more chirality."""
    if values is None or values.dtype.kind != "i" or values.shape[1] != len(vocabulary):
        return False
    return bool(((values >= 0) & (values <= np.array(vocabulary))).all())


def _ogb(folder: Path, files: OwnFiles) -> Graphs:
    def path(name: str) -> Path:
        return folder / "raw" / f"{name}.csv"

    def features(name: str, rows: int) -> np.ndarray | None:
        values = _numbers(path(name), rows) if _found(path(name)) else None
        is_whole = values is not None and task == "graph" and not (values % 1).any() and values.max() < 2**53
        return values.astype(np.int64) if values is not None and is_whole else values

    sizes = _integers(path("num-node-list"))[:, 0]
    check_size(folder, sizes)
    counts, nodes = _integers(path("num-edge-list"), len(sizes))[:, 0], int(sizes.sum())
    if min(sizes.min() - 1, counts.min()) < 0:
        raise DataError(f"{folder}: num-node-list must hold counts from 1, and num-edge-list counts from 0.")
    edges = _table(path("edge"), sum(counts.tolist()), 2)
    pairs = (
        _within(edges, 0, np.repeat(sizes, counts)[:, None]) + np.repeat(offsets(sizes)[:-1], counts)[:, None]
    )
    has_classes = _found(path("node-label")) and files.task != "link"
    task: Task = "graph" if len(sizes) > 1 else "node" if has_classes else "link"
    rows, label_file = len(sizes) if task == "graph" else nodes, path(f"{task}-label")
    labels = _labels(label_file, rows) if _found(label_file) else None
    atoms, bonds = (
        features("node-feat", nodes),
        features("edge-feat", len(pairs)) if task == "graph" else None,
    )
    is_molecules = _fits(atoms, ATOM_VOCABULARY) and _fits(bonds, BOND_VOCABULARY)
    if is_molecules and atoms is not None and bonds is not None:
        atoms, bonds = (
            np.minimum(atoms, np.array(ATOM_VOCABULARY) - 1),
            np.minimum(bonds, np.array(BOND_VOCABULARY) - 1),
        )
    splits = _ogb_splits(folder, files.split, task, rows)
    return Graphs(folder, task, sizes, pairs, atoms, bonds, labels, splits, [], is_molecules)


def read(files: OwnFiles) -> Graphs:
    folder = Path(files.path)
    if _found(folder / "raw" / "edge.csv"):
        return _ogb(folder, files)
    for place in (folder, folder / "raw"):
        names = {path.name.rpartition("_A.txt")[0] for path in place.glob("[!.]*_A.txt*")}
        if len(names) == 1:
            return _tu(place, names.pop())
    raise DataError(
        f"{folder} is not a folder with one TU dataset (NAME_A.txt) or an OGB dataset (raw/edge.csv.gz). "
        "Give the folder that holds those files."
    )
