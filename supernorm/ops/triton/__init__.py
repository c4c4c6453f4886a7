"""The backend of Triton kernels, for float32 batches of small graphs on an NVIDIA GPU.

It inherits from `torch` what it does not fuse, and is the one backend that takes a padded batch.
"""

from typing import Any

import torch

from supernorm.errors import InputError
from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import CALIBRATION, LOG_ENHANCEMENT
from supernorm.graph.structure import Edges, Matrix, Segments
from supernorm.ops.normalisations import Statistics, Weights
from supernorm.ops.torch import Ops
from supernorm.ops.triton.attention import Attend
from supernorm.ops.triton.by_batch import ByBatch, Rows
from supernorm.ops.triton.by_graph import ByGraph
from supernorm.ops.triton.by_node import ByNode
from supernorm.ops.triton.neighbours import SumNeighbours
from supernorm.ops.triton.relu_dropout import ReluDropout


def _suits(batch: GraphBatch, features: torch.Tensor) -> bool:
    """The norms' kernels give each graph to one program, which would leave a single graph to crawl."""
    return (
        batch.graphs.count > 1
        and features.dtype == torch.float32
        and len(features) == batch.num_nodes > 1
        and batch.device == features.device
    )


def _refuse_padding(batch: GraphBatch | None) -> None:
    """Before statistics of the batch are left to `torch`, which would count the fillers."""
    if batch is not None and batch.graphs.padding:
        raise InputError(
            "On a padded batch, BatchNorm and SuperNorm need affine=True, and BatchNorm a momentum. "
            "Set backend=torch, or leave takes_padding out of the layer's entry."
        )


class TritonOps(Ops):
    """What it fuses can be differentiated only once."""

    name = "triton"

    def sum_neighbours(
        self,
        matrix: Matrix,
        values: torch.Tensor,
        bias: torch.Tensor | None = None,
        bias_scale: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if matrix.own is None or bias is None:
            return super().sum_neighbours(matrix, values, bias, bias_scale)
        return SumNeighbours.apply(matrix, values, bias, bias_scale)

    def attend(
        self,
        edges: Edges,
        values: torch.Tensor,
        attention: torch.Tensor,
        own: torch.Tensor,
        bias: torch.Tensor,
    ) -> torch.Tensor:
        return Attend.apply(edges, values, attention, own, bias)

    def relu_dropout(self, values: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
        if not (training and 0 < rate < 1 and values.dim() == 2):
            return super().relu_dropout(values, rate, training)
        return ReluDropout.apply(values, float(rate))

    def batchnorm(
        self,
        plain: Any,
        features: torch.Tensor,
        graphs: Segments | None = None,
        batch: GraphBatch | None = None,
    ) -> torch.Tensor:
        if batch is None or not (_suits(batch, features) and plain.affine and plain.momentum):
            _refuse_padding(batch)
            return super().batchnorm(plain, features, graphs)
        if plain.training:
            plain.num_batches_tracked.add_(1)
        statistics = Statistics(
            plain.running_mean, plain.running_var, plain.training, plain.momentum, plain.eps
        )
        rows = Rows(batch.graphs, by_size=graphs is not None)
        return ByBatch.apply(rows, statistics, features, plain.weight, plain.bias, None, None)

    def supernorm(
        self, batch: GraphBatch, features: torch.Tensor, weights: Weights, statistics: Statistics
    ) -> torch.Tensor:
        weight, bias, calibration, enhancement = weights
        if weight is None or not _suits(batch, features):
            _refuse_padding(batch)
            return super().supernorm(batch, features, weights, statistics)
        if enhancement is None:
            weight = (weight + 1) / 2
        rows = Rows(batch.graphs, False, batch[CALIBRATION].float(), batch[LOG_ENHANCEMENT].float())
        return ByBatch.apply(rows, statistics, features, weight, bias, calibration, enhancement)

    def graphnorm(
        self,
        batch: GraphBatch,
        features: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor,
        mean_scale: torch.Tensor,
    ) -> torch.Tensor:
        if not _suits(batch, features):
            return super().graphnorm(batch, features, weight, bias, mean_scale)
        return ByGraph.apply(batch.graphs, features, weight, bias, mean_scale)

    def unitynorm(
        self,
        batch: GraphBatch,
        features: torch.Tensor,
        gains: torch.Tensor,
        bias: torch.Tensor,
        statistics: Statistics,
    ) -> torch.Tensor:
        if not _suits(batch, features):
            return super().unitynorm(batch, features, gains, bias, statistics)
        of_batch, of_node, of_graph, of_neighbours = gains.unbind()
        output = ByBatch.apply(Rows(batch.graphs), statistics, features, of_batch, bias, None, None)
        output = ByGraph.apply(batch.graphs, features, of_graph, output, None)
        return ByNode.apply(batch.edges, features, of_node, of_neighbours, output)


def load(device: torch.device) -> Ops:
    """Runs one kernel, so that a Triton that imports but cannot compile for the device fails here."""
    ops, ones = TritonOps(), torch.ones(2, 2, device=device)
    ops.graphnorm(GraphBatch.of([1, 1]).to(device), ones, ones[0], ones[0], ones[0])
    return ops
