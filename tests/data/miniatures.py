"""Tiny datasets in the exact layouts of the official ones."""

import collections
import gzip
import io
import pickle
import zipfile

import numpy as np
import scipy.sparse
import torch

PARTS = ("train", "valid", "test")


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (",".join("" if value != value else str(value) for value in np.ravel(row)) for row in rows)
    text = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def zipped(folder, top, extra=()):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, f"{top}/{path.relative_to(folder)}")
        for name in extra:
            archive.writestr(name, "stray")
    return content.getvalue()


def edge_rows(source, target, *attributes):
    """Edges with their attributes, in an order that does not depend on how they were stored."""
    return sorted(np.column_stack([source, target, *attributes]).tolist())


def tu(folder):
    """Twelve graphs: a path of three nodes, its edges listed twice, and a last node without any edge."""
    path = np.array([[1, 2], [2, 1], [2, 3], [3, 2]] * 2)
    tables = {
        "A": np.concatenate([path + 4 * graph for graph in range(12)]),
        "edge_labels": [7, 7, 9, 9] * 24,
        "graph_indicator": np.repeat(np.arange(1, 13), 4),
        "graph_labels": [-1] * 6 + [1] * 6,
        "node_labels": [5, 0, 5, 2] * 12,
    }
    for part, rows in tables.items():
        write_csv(folder / f"{folder.name}_{part}.txt", rows)
    return folder


def _ogb(folder, tables, split, rows=None, version=1):
    for name, table in tables.items():
        write_csv(folder / "raw" / f"{name}.csv.gz", table)
    (folder / "split" / split).mkdir(parents=True, exist_ok=True)
    for part, part_rows in zip(PARTS, rows or (), strict=False):
        write_csv(folder / "split" / split / f"{part}.csv.gz", part_rows)
    (folder / f"RELEASE_v{version}.txt").touch()
    return folder


def _structure(nodes, pairs):
    return {"edge": pairs, "num-node-list": [nodes], "num-edge-list": [len(pairs)]}


def molecules(folder, chirality=2):
    """Four molecules with two tasks, as ogbg-molclintox has. The second is a lone atom."""
    atoms = np.arange(8 * 9).reshape(8, 9) % 2
    atoms[0, 1] = chirality
    tables = {
        "edge": [[0, 1], [1, 2], [0, 1], [1, 0]],
        "num-node-list": [3, 1, 2, 2],
        "num-edge-list": [2, 0, 1, 1],
        "node-feat": atoms,
        "edge-feat": [[0, 0, 1], [1, 2, 0], [3, 0, 0], [2, 5, 1]],
        "graph-label": [[1, np.nan], [0, 1], [np.nan, 0], [1, 1]],
    }
    return _ogb(folder, tables, "scaffold", ([0, 3], [1], [2]))


def proteins(folder):
    """Node 6 has no edge."""
    random = np.random.RandomState(0)
    pairs = [[0, 1], [2, 0], [1, 2], [3, 4], [2, 5]]
    tables = _structure(7, pairs) | {
        "edge-feat": random.rand(5, 8).round(3),
        "node_species": [3702] * 3 + [4932] * 2 + [9606] * 2,
        "node-label": random.randint(2, size=(7, 112)),
    }
    return _ogb(folder, tables, "species", ([0, 1, 2], [3, 4], [5, 6]))


def products(folder):
    tables = _structure(4, [[0, 1], [2, 2], [1, 2]]) | {
        "node-feat": np.random.RandomState(0).randn(4, 100).round(3),
        "node-label": [0, 46, 3, 3],
    }
    return _ogb(folder, tables, "sales_ranking", ([0, 1], [2], [3]))


def mag(folder):
    tables = {
        "num-node-dict": [["author", "field_of_study", "institution", "paper"], [2, 1, 1, 3]],
        "relations/author___affiliated_with___institution/edge": [[1, 0]],
        "relations/author___writes___paper/edge": [[0, 2], [1, 0]],
        "relations/paper___cites___paper/edge": [[0, 1]],
        "relations/paper___has_topic___field_of_study/edge": [[2, 0]],
        "node-feat/paper/node-feat": np.ones((3, 128)),
        "node-label/paper/node-label": [5, 348, 7],
    }
    return _ogb(folder, tables, "time/paper", ([0], [1], [2]), version=2)


def collab(folder):
    """Authors 0 and 1 have an edge for each of two years, and meet again in the validation year."""
    random = np.random.RandomState(0)
    train = np.array([[0, 1], [1, 0], [1, 2], [4, 3], [2, 4]])
    weight, year = np.array([1, 3, 2, 1, 5]), np.array([2001, 2002, 2001, 2010, 2017])
    tables = _structure(20, train) | {
        "node-feat": random.randn(20, 128).round(4),
        "edge_weight": weight,
        "edge_year": year,
    }
    _ogb(folder, tables, "time")
    parts = (
        {"edge": train, "weight": weight, "year": year},
        {"edge": np.array([[0, 1], [5, 6]]), "edge_neg": random.randint(7, 20, (60, 2))},
        {"edge": np.array([[3, 5]]), "edge_neg": random.randint(7, 20, (60, 2))},
    )
    for part, content in zip(PARTS, parts, strict=True):
        torch.save(content, folder / "split/time" / f"{part}.pt", _use_new_zipfile_serialization=False)
    return folder


def zinc(folder):
    """Molecule i of each file is a chain of i + 2 atoms of type i, and its target is i + 0.5."""
    folder.mkdir(parents=True)

    def molecule(i):
        bonds = torch.diag(torch.arange(i + 1) % 3 + 1, 1).to(torch.int8)
        return {
            "num_atom": i + 2,
            "atom_type": torch.full((i + 2,), i, dtype=torch.int8),
            "bond_type": bonds + bonds.T,
            "logP_SA_cycle_normalized": torch.tensor([i + 0.5]),
        }

    for stem in ("train", "val", "test"):
        (folder / f"{stem}.pickle").write_bytes(pickle.dumps([molecule(i) for i in range(5)], protocol=3))
    return {"train.index": b"3,0,4\r\n", "val.index": b"1\r\n", "test.index": b"2,0\r\n"}


def planetoid(folder):
    """Node i has feature i and class i % 3. Node 511 has no row, and the test rows are not in order."""
    folder.mkdir(parents=True)
    test, known = np.array([512, 510]), np.arange(510)
    graph = collections.defaultdict(list, {node: [] for node in range(513)})
    graph.update({0: [1, 1, 0], 1: [0], 512: [2]})
    content = {"graph": graph, "y": np.eye(3)[known[:10] % 3]}
    for x, y, nodes in (("allx", "ally", known), ("tx", "ty", test)):
        content[x] = scipy.sparse.csr_matrix(nodes[:, None], dtype=np.float32)
        content[y] = np.eye(3)[nodes % 3]
    for part, value in content.items():
        (folder / f"ind.cora.{part}").write_bytes(pickle.dumps(value, protocol=2))
    write_csv(folder / "ind.cora.test.index", test)
    return folder
