"""SIGN (Frasca et al., 2020), in the form of DGL's example: a network on precomputed neighbourhood means."""

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from torch import nn

from supernorm.data.dataset import Dataset
from supernorm.graph.batch import GraphBatch
from supernorm.methods.nodes.node_batches import NodeBatchTask, dense_features, edge_starts
from supernorm.nn.networks import Network
from supernorm.nn.norms import build_norm
from supernorm.nn.sizes import Sizes
from supernorm.ops.torch import Features
from supernorm.settings import RunSpec
from supernorm.training.batching import in_batches
from supernorm.training.loop import Trainer
from supernorm.training.tasks.task import Score


@functools.lru_cache(maxsize=1)  # shared by all arms and seeds; 5.9 GB for ogbn-products
def hop_features(dataset: Dataset, hops: int) -> list[np.ndarray]:
    """X_0, the features, up to X_hops, where X_r is the mean of X_(r−1) over in-neighbours, or 0 without any."""
    starts, nodes = edge_starts(dataset), dataset.num_nodes
    degrees = np.diff(starts)
    weights = np.repeat((1 / np.maximum(degrees, 1)).astype(np.float32), degrees)
    mean = scipy.sparse.csr_matrix((weights, dataset.source, starts), (nodes, nodes))
    features = [dense_features(dataset)]
    for _ in range(hops):
        features.append(mean @ features[-1])
    return features


class FeedForward(nn.Module):
    """Linear → norm → PReLU → dropout → Linear."""

    def __init__(self, spec: RunSpec, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, spec.model.width), nn.Linear(spec.model.width, outputs)
        self.norm = build_norm(spec.norm, spec.model.width)
        self.activation = nn.Sequential(nn.PReLU(), nn.Dropout(spec.model.dropout))
        for linear in (self.first, self.last):
            nn.init.xavier_uniform_(linear.weight, gain=math.sqrt(2))
            nn.init.zeros_(linear.bias)

    def forward(self, graph: GraphBatch, hidden: torch.Tensor) -> torch.Tensor:
        return self.last(self.activation(self.norm(graph, self.first(hidden))))


class SIGN(Network):
    """One feed-forward net per hop, and one on their joined outputs. Features are (hops + 1, N, F)."""

    def __init__(self, spec: RunSpec, sizes: Sizes) -> None:
        super().__init__()
        width, count = spec.model.width, spec.model.layers + 1
        self.input_dropout = nn.Dropout(spec.model.input_dropout)
        self.hops = nn.ModuleList(FeedForward(spec, sizes.features, width) for _ in range(count))
        self.activation = nn.Sequential(nn.PReLU(), nn.Dropout(spec.model.dropout))
        self.head = FeedForward(spec, count * width, sizes.outputs)

    def embed(self, graph: GraphBatch, features: Features | None) -> torch.Tensor:
        inputs = zip(self.hops, self.input_dropout(features), strict=True)
        return self.activation(torch.cat([net(graph, rows) for net, rows in inputs], 1))

    def forward(self, graph: GraphBatch, features: Features | None) -> torch.Tensor:
        return self.head(graph, self.embed(graph, features))


class SignTask(NodeBatchTask):
    def __init__(self, dataset: Dataset, spec: RunSpec, device: torch.device) -> None:
        super().__init__(dataset, spec, device)
        self._hops = hop_features(dataset, spec.model.layers)

    def build_network(self) -> Network:
        return SIGN(self.spec, self.sizes)

    def _batch(self, nodes: np.ndarray) -> tuple[GraphBatch, np.ndarray]:
        return self.norm_graph(nodes), np.stack([rows.take(nodes, 0) for rows in self._hops])

    def losses(
        self, network: Network, random: np.random.Generator
    ) -> Iterator[tuple[torch.Tensor | None, int]]:
        for nodes in in_batches(
            random.permutation(self.dataset.splits["train"]), self.spec.trainer.batch_size
        ):
            batch, labels = self.send(self._batch(nodes), self.labels[nodes])
            yield self.loss(network(*batch), labels), len(nodes)

    def evaluate(self, network: Network, splits: Sequence[str], random: np.random.Generator) -> list[Score]:
        size = 2 * self.spec.trainer.batch_size
        return [
            self.score_batches(
                split, [network(*self.send(*self._batch(nodes))) for nodes in self.batches(split, size)]
            )
            for split in splits
        ]


class SignTrainer(Trainer):
    def epoch_rate(self, epoch: int) -> float:
        return self.task.spec.trainer.lr


def build(
    dataset: Dataset, spec: RunSpec, device: torch.device, backend: str, splits: Sequence[str], folder: Path
) -> Trainer:
    return SignTrainer(SignTask(dataset, spec, device), backend, splits)
