"""Cuts batches from a dataset's packed arrays, on the host."""

from typing import Any

import numpy as np
import torch

from supernorm.data.dataset import Dataset
from supernorm.data.prepared import Fields
from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import FACTOR
from supernorm.graph.scalings import scalings
from supernorm.graph.structure import Matrix
from supernorm.ops.torch import Features
from supernorm.training.standardising import FEATURES, scaled

Batch = tuple[GraphBatch, Features | None]


def runs_of(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of the `chosen` runs of rows, and all their rows."""
    stops = starts[chosen + 1]
    sizes = stops - starts[chosen]
    shifts = (stops - sizes.cumsum()).repeat(sizes)
    return sizes, shifts + np.arange(len(shifts))


def _rows(values: Any, chosen: np.ndarray | slice) -> Any:
    """`values[chosen]`. For narrow rows, `take` is several times as fast."""
    if isinstance(values, np.ndarray) and isinstance(chosen, np.ndarray):
        return values.take(chosen, 0)
    return values[chosen]


def in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class PackedGraphs:
    """A dataset's graphs with their fields. The factors are scaled once, since a batch holds whole graphs.

    `input_scalings` are those of `supernorm.training.standardising`.
    """

    def __init__(
        self, dataset: Dataset, node_fields: Fields, edge_fields: Fields, input_scalings: Fields | None = None
    ) -> None:
        self.dataset = dataset
        self.features = dataset.node_features
        self.node_fields, self.edge_fields = dict(node_fields), edge_fields
        for name, scaling in (input_scalings or {}).items():
            if name == FEATURES:
                self.features = scaled(self.features, scaling)
            else:
                self.node_fields[name] = scaled(node_fields[name], scaling)
        if FACTOR in node_fields:
            owner = np.repeat(np.arange(dataset.num_graphs), np.diff(dataset.node_offsets))
            self.node_fields |= scalings(self.node_fields.pop(FACTOR), owner)

    def whole(self) -> Batch:
        """All nodes as one graph."""
        dataset = self.dataset
        return self.part([dataset.num_nodes], (dataset.source, dataset.target), slice(None), slice(None))

    def batch(self, graphs: np.ndarray) -> Batch:
        """What `dgl.batch` would make of the numbered graphs."""
        return self.part(*self.rows_of(graphs))

    def rows_of(
        self, graphs: np.ndarray
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """The arguments of `part` for the numbered graphs."""
        dataset = self.dataset
        (sizes, nodes), (counts, edges) = (
            runs_of(each, graphs) for each in (dataset.node_offsets, dataset.edge_offsets)
        )
        shifts = np.repeat(dataset.node_offsets[graphs] - (np.cumsum(sizes) - sizes), counts)
        return sizes, (dataset.source[edges] - shifts, dataset.target[edges] - shifts), nodes, edges

    def part(
        self, sizes: object, ends: object, nodes: np.ndarray | slice, edges: np.ndarray | slice
    ) -> Batch:
        """The given graphs, with the features and fields of the dataset's `nodes` and `edges`."""
        node_fields = {name: _rows(values, nodes) for name, values in self.node_fields.items()}
        edge_fields = {name: _rows(values, edges) for name, values in self.edge_fields.items()}
        graph, features = GraphBatch.of(sizes, ends, node_fields, edge_fields), self.features
        if features is None:
            return graph, None
        if isinstance(rows := _rows(features, nodes), np.ndarray):
            return graph, torch.from_numpy(rows)
        return graph, torch.from_numpy(rows.toarray()) if self.dataset.task == "graph" else Matrix.of(rows)
