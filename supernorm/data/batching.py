"""Keeps a dataset on the device and cuts batches from its packed arrays."""

import dgl
import numpy as np
import scipy.sparse
import torch

from supernorm.data.dataset import Dataset
from supernorm.data.prepared import Fields
from supernorm.factors.segments import Segments, segments
from supernorm.nn.convolutions.base import Features
from supernorm.nn.kernels.sparse import SparseMatrix

Batch = tuple[dgl.DGLGraph, Features | None]


class PackedGraphs:
    """A dataset's graphs, node features and further fields, held on one device."""

    def __init__(
        self, dataset: Dataset, node_fields: Fields, edge_fields: Fields, device: torch.device
    ) -> None:
        self.dataset = dataset
        self.device = device
        self._source, self._target = self.tensor(dataset.source), self.tensor(dataset.target)
        self._node_fields = {name: self.tensor(values) for name, values in node_fields.items()}
        self._edge_fields = {name: self.tensor(values) for name, values in edge_fields.items()}
        self._features: Features | None = None
        features = dataset.node_features
        if isinstance(features, np.ndarray):
            self._features = self.tensor(features)
        elif features is not None and device.type == "cpu" and dataset.task != "graph":
            entries = scipy.sparse.coo_matrix(features)
            self._features = SparseMatrix(entries.row, entries.col, entries.data, entries.shape)
        elif features is not None:
            self._features = self.tensor(features.toarray())

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    def whole(self) -> Batch:
        """All nodes as one graph."""
        graph = dgl.graph((self._source, self._target), num_nodes=self.dataset.num_nodes)
        graph.ndata.update(self._node_fields)
        graph.edata.update(self._edge_fields)
        return graph, self._features

    def batch(self, graphs: np.ndarray) -> Batch:
        """What `dgl.batch` would make of the numbered graphs."""
        sizes, node_shifts, node_owner, nodes = self._rows(self.dataset.node_offsets, graphs)
        edge_counts, _, edge_owner, edges = self._rows(self.dataset.edge_offsets, graphs)
        shifts = node_shifts.index_select(0, edge_owner)
        ends = tuple(end.index_select(0, edges) - shifts for end in (self._source, self._target))
        graph = dgl.graph(ends, num_nodes=len(nodes))
        graph.set_batch_num_nodes(sizes)
        graph.set_batch_num_edges(edge_counts)
        segments.preset(Segments(sizes, node_owner), graph)  # spares checking the sizes on the host
        for name, values in self._node_fields.items():
            graph.ndata[name] = values.index_select(0, nodes)
        for name, values in self._edge_fields.items():
            graph.edata[name] = values.index_select(0, edges)
        dense = self._features
        return graph, dense.index_select(0, nodes) if isinstance(dense, torch.Tensor) else None

    def _rows(self, offsets: np.ndarray, graphs: np.ndarray) -> tuple[torch.Tensor, ...]:
        """Per graph its size and how far it moves; per batch row its graph and its row in the dataset."""
        sizes = offsets[graphs + 1] - offsets[graphs]
        total = int(sizes.sum())
        counts, shifts = self.tensor(sizes), self.tensor(offsets[graphs] - (np.cumsum(sizes) - sizes))
        owner = torch.repeat_interleave(counts, output_size=total)
        return counts, shifts, owner, shifts.index_select(0, owner) + torch.arange(total, device=self.device)
