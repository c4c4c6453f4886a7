"""The standard network for molecules, with BatchNorm, as a PyG user would write it."""

import numpy as np
import torch
from torch import nn
from torch_geometric import nn as layers
from torch_geometric.data import Batch, Data

from scripts.bench.timing import Work
from supernorm.graph.fields import EDGE_CATEGORIES
from supernorm.nn.sizes import Sizes
from supernorm.training import metrics
from supernorm.training.batching import in_batches
from supernorm.training.tasks.task import Task


class Encoder(nn.Module):
    """As OGB's encoders of atoms and bonds."""

    def __init__(self, vocabulary: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(size, width) for size in vocabulary)

    def forward(self, categories: torch.Tensor) -> torch.Tensor:
        first, *others = (embedding(categories[:, at]) for at, embedding in enumerate(self.embeddings))
        return sum(others, start=first)


def _convolution(width: int) -> nn.Module:
    inner = nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, width)
    return layers.GINEConv(nn.Sequential(*inner))


class PeerGINE(nn.Module):
    """The bonds are encoded once for all layers, as in ours."""

    def __init__(self, sizes: Sizes, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.atoms, self.bonds = Encoder(sizes.node_vocabulary, width), Encoder(sizes.edge_vocabulary, width)
        self.convolutions = nn.ModuleList(_convolution(width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Sequential(
            nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, sizes.outputs)
        )
        self.graph_size = sizes.graph_size

    def forward(self, batch: Batch) -> torch.Tensor:
        h, bonds = self.atoms(batch.x), self.bonds(batch.edge_attr)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            h = h + self.dropout(norm(convolution(h, batch.edge_index, bonds)).relu())
        return self.head(layers.global_add_pool(h, batch.batch, batch.num_graphs) / self.graph_size)


def molecule(task: Task, number: int) -> Data:
    assert task.dataset.labels is not None
    graph, atoms = task.packed.batch(np.array([number]))
    ends = torch.stack([graph.edges.source, graph.edges.target]).long()
    return Data(atoms, ends, graph[EDGE_CATEGORIES], y=torch.from_numpy(task.dataset.labels[[number]]))


def peer_epoch(task: Task) -> Work:
    """Training and validation. The molecules are in memory, and the validation batches are made once."""
    dataset, model, trainer = task.dataset, task.spec.model, task.spec.trainer
    train, valid = ([molecule(task, row) for row in dataset.splits[split]] for split in ("train", "valid"))
    size, random = trainer.batch_size, np.random.default_rng(0)
    fixed = [Batch.from_data_list(valid[start : start + size]) for start in range(0, len(valid), size)]
    labels = torch.cat([batch.y for batch in fixed])
    network = PeerGINE(task.sizes, model.width, model.layers, model.dropout)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, weight_decay=trainer.weight_decay, fused=True)

    def work() -> None:
        network.train()
        for rows in in_batches(random.permutation(len(train)), size):
            batch = Batch.from_data_list([train[row] for row in rows])
            metrics.loss(dataset.metric, network(batch), batch.y, may_lack=False).backward()
            optimizer.step()
            optimizer.zero_grad()
        network.eval()
        with torch.no_grad():
            outputs = torch.cat([network(batch) for batch in fixed])
            metrics.loss(dataset.metric, outputs, labels, may_lack=False).item()
            metrics.score(dataset.metric, outputs.numpy(), labels.numpy())

    return work
