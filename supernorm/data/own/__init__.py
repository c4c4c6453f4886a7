"""The user's own files as datasets. `docs/own-data.md` describes the formats."""

import contextlib
import functools
import hashlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from supernorm.data.arrays import fingerprint
from supernorm.data.dataset import Dataset
from supernorm.data.own import dgl_files, edge_lists, folders, molecules, npz
from supernorm.data.own.assembly import assembled
from supernorm.data.own.graphs import Names
from supernorm.data.own.table import listed
from supernorm.data.splits import PARTS
from supernorm.errors import InputError
from supernorm.prose import counted
from supernorm.settings import OwnFiles

log = logging.getLogger(__name__)

_READERS = {
    "molecules": molecules.read,
    "edges": edge_lists.read,
    "folder": folders.read,
    "dgl": dgl_files.read,
    "npz": npz.read,
}
FORMATS = tuple(_READERS)
_TABLES = ("label_columns", "header", "decimal")
_OPTIONS = {
    "molecules": (*_TABLES, "smiles", "skip_invalid"),
    "edges": (*_TABLES, "ends", "bipartite", "features", "labels"),
    "folder": ("features", "labels"),
    "dgl": ("features", "labels", "split_index"),
    "npz": ("split_index",),
}
_described: set[tuple[OwnFiles, object]] = set()


class OwnData(NamedTuple):
    """`content` hashes the dataset and its names, since a saved model holds both."""

    dataset: Dataset
    names: Names
    content: str


def _check(files: OwnFiles) -> None:
    if not files.path:
        raise InputError(
            f"dataset={files.format} reads your own data. Say where it is with dataset.path=PATH."
        )
    for name in files.given():
        if name not in ("format", "path", "task", "metric", "split", "minus_one", *_OPTIONS[files.format]):
            raise InputError(f"dataset={files.format} does not read dataset.{name}. Leave it out.")
    if files.split == "random" and files.split_index is not None:
        raise InputError("dataset.split=random makes one split, and ignores the file's. Leave it out.")
    splits = ["auto", "random", *["scaffold"] * (files.format == "molecules")]
    if files.split not in splits and not (Path(files.path) / "split").is_dir():
        raise InputError(
            f"dataset.split={files.split} does not suit this data. Choose from: {', '.join(splits)}."
        )


def _stamps(files: OwnFiles) -> tuple[tuple[str, int, int], ...]:
    """Changes whenever one of the files does."""
    inside = (Path(files.path).glob(pattern) for pattern in ("*", "raw/*", "split/*/*"))
    paths = itertools.chain(map(Path, (files.path, files.features, files.labels)), *inside)
    return tuple(
        (str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.is_file()
    )


@contextlib.contextmanager
def _described_once(files: OwnFiles, stamps: object) -> Iterator[None]:
    """A file is read again for each of its splits. The readers speak only until one reading has succeeded."""
    key, level = (files.model_copy(update={"split_index": None}), stamps), log.level
    if key in _described:
        log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
    _described.add(key)


def _summary(path: str, dataset: Dataset, names: Names) -> str:
    sizes = " / ".join(f"{len(dataset.splits[part]):,}" for part in PARTS)
    nodes, edges = (
        0 if each is None else each.shape[1] for each in (dataset.node_features, dataset.edge_features)
    )
    labels = f" on {listed(names.labels)}" * bool(names.labels) + f" ({len(names.classes)} classes)" * bool(
        names.classes
    )
    return (
        f"{path}: {counted(dataset.num_graphs, 'graph')}, {dataset.num_nodes:,} nodes with "
        f"{counted(nodes, 'feature')}, "
        f"{len(dataset.source) // 2:,} undirected {'training ' * (dataset.task == 'link')}edges"
        + f" with {counted(edges, 'feature')} (model.edge_features turns them on or off)" * bool(edges)
        + f".\nA {dataset.task} task{labels}, scored by {dataset.metric}; train / valid / test: {sizes}."
    )


@functools.lru_cache(maxsize=2)
def _read(files: OwnFiles, stamps: object) -> OwnData:
    with _described_once(files, stamps):
        dataset, names = assembled(_READERS[files.format](files), files)
        log.info("%s", _summary(files.path, dataset, names))
    content = hashlib.sha256(
        f"{fingerprint(dataset)} {names.model_dump_json(exclude_defaults=True)}".encode()
    )
    return OwnData(dataset, names, content.hexdigest()[:16])


def load(files: OwnFiles) -> OwnData:
    """Reads the files, once for as long as they stay the same."""
    _check(files)
    try:
        stamps = _stamps(files)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error
    return _read(OwnFiles(**files.given()), stamps)
