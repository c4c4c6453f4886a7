"""The normalisations that are worth fusing, in terms of a backend's other operations."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch.nn import functional

from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import CALIBRATION, LOG_ENHANCEMENT
from supernorm.graph.memo import per_batch
from supernorm.graph.structure import Edges, Matrix, Segments
from supernorm.ops.autocast import without_autocast

GRAPHNORM_EPS, UNITYNORM_EPS = 1e-6, 1e-5
TINY_VARIANCE = 1e-36  # a variance whose root is lost beside 1e-5


class Weights(NamedTuple):
    """The layer's vectors (C,); None where a part is left out."""

    weight: torch.Tensor | None
    bias: torch.Tensor | None
    calibration: torch.Tensor | None
    enhancement: torch.Tensor | None


class Statistics(NamedTuple):
    """How to standardise. With `from_batch`, `mean` and `variance` are updated in place if present."""

    mean: torch.Tensor | None
    variance: torch.Tensor | None
    from_batch: bool
    momentum: float
    eps: float

    def untracked(self) -> "Statistics":
        """By the batch, with no running statistics to update."""
        return Statistics(None, None, True, 0.0, self.eps)


class Primitives(Protocol):
    """The operations of a backend that the normalisations are written in."""

    def sum(self, segments: Segments, values: torch.Tensor) -> torch.Tensor: ...

    def mean(self, segments: Segments, values: torch.Tensor, factor: float = 1.0) -> torch.Tensor: ...

    def mean_square(self, segments: Segments, values: torch.Tensor) -> torch.Tensor: ...

    def spread(
        self, segments: Segments, values: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor: ...

    def sum_neighbours(self, matrix: Matrix, values: torch.Tensor) -> torch.Tensor: ...

    def add_ends(self, edges: Edges, at_sources: torch.Tensor, at_targets: torch.Tensor) -> torch.Tensor: ...


def _standardise(
    features: torch.Tensor,
    statistics: Statistics,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    mean, variance, from_batch, momentum, eps = statistics
    if not from_batch:  # a branch, since a compiled network holds a symbol here that `batch_norm` refuses
        return functional.batch_norm(features, mean, variance, weight, bias, False, momentum, eps)
    if features.shape[0] == 1:  # torch refuses a single row
        return features - features
    return functional.batch_norm(features, mean, variance, weight, bias, True, momentum, eps)


@per_batch
def _size_factors(graphs: Segments, dtype: torch.dtype) -> torch.Tensor:
    return graphs.sizes(dtype).rsqrt().index_select(0, graphs.owner)[:, None]


def by_size(features: torch.Tensor, graphs: Segments | None) -> torch.Tensor:
    return features if graphs is None else features * _size_factors(graphs, features.dtype)


def batchnorm(
    ops: Primitives,
    plain: Any,
    features: torch.Tensor,
    graphs: Segments | None = None,
    batch: GraphBatch | None = None,
) -> torch.Tensor:
    """The `BatchNorm1d` `plain`; with `graphs`, after dividing by the root of each row's graph's size.

    Only a backend that takes padded batches reads `batch`.
    """
    features = by_size(features, graphs)
    if features.shape[0] > 1:
        return plain(features)
    return functional.batch_norm(features, plain.running_mean, plain.running_var, plain.weight, plain.bias)


@per_batch
def scalings(batch: GraphBatch, dtype: torch.dtype, width: int) -> tuple[torch.Tensor, ...]:
    """c (N,), log e (N, 1), and a half for each channel."""
    calibration = batch[CALIBRATION].to(dtype)
    return calibration, batch[LOG_ENHANCEMENT].to(dtype)[:, None], calibration.new_full((width,), 0.5)


def supernorm(
    ops: Primitives, batch: GraphBatch, features: torch.Tensor, weights: Weights, statistics: Statistics
) -> torch.Tensor:
    return supernorm_by(_standardise, ops, batch, features, weights, statistics)


def supernorm_by(
    standardise: Callable[..., torch.Tensor],
    ops: Primitives,
    batch: GraphBatch,
    features: torch.Tensor,
    weights: Weights,
    statistics: Statistics,
) -> torch.Tensor:
    calibration, log_enhancement, halves = scalings(batch, features.dtype, features.shape[1])
    with without_autocast(features.device):
        if weights.calibration is not None:
            shift = ops.mean(batch.graphs, features) * weights.calibration
            features = features + ops.spread(batch.graphs, shift, calibration)
        # A matrix product, whose gradient needs no (N, C) temporary.
        power = None if weights.enhancement is None else (log_enhancement @ weights.enhancement[None]).exp_()
        if weights.weight is None or weights.bias is None:
            features = standardise(features, statistics, None)
            return features if power is None else features * power
        gain = weights.weight + (1 if power is None else power)
        # Not addcmul, whose backward pass copies both factors.
        return standardise(features, statistics, halves) * gain + weights.bias


def graphnorm(
    ops: Primitives,
    batch: GraphBatch,
    features: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    mean_scale: torch.Tensor,
) -> torch.Tensor:
    shifted = features + ops.spread(batch.graphs, ops.mean(batch.graphs, features, -1.0) * mean_scale)
    scale = weight * torch.rsqrt(ops.mean_square(batch.graphs, shifted) + GRAPHNORM_EPS)
    return shifted * ops.spread(batch.graphs, scale) + bias


def _inverse_deviation(variance: torch.Tensor) -> torch.Tensor:
    """1 / (sqrt(variance) + 1e-5), with a gradient of 0 at 0."""
    return (functional.threshold(variance, TINY_VARIANCE, TINY_VARIANCE).sqrt() + UNITYNORM_EPS).reciprocal()


@per_batch
def neighbourhoods(
    batch: GraphBatch, dtype: torch.dtype, width: int
) -> tuple[Matrix, torch.Tensor, torch.Tensor]:
    """The mean over each node with its neighbours, one over their number, and Bessel's correction."""
    members = batch.degrees(dtype) + 1
    share, values = 1 / members, members[:, None] * width
    closed = batch.edges.weighted(share.index_select(0, batch.edges.target), share)
    return closed, share[:, None], values / (values - 1).clamp(min=1)


def _by_neighbourhood(
    ops: Primitives, batch: GraphBatch, mean: torch.Tensor, variance: torch.Tensor, width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The shift and then the scale that standardise a centred row by the node and its neighbours; all (N, 1).

    The neighbours' means are taken relative to the node's own, so that float32 loses nothing to cancellation.
    """
    closed, share, correction = neighbourhoods(batch, mean.dtype, width)
    gaps = ops.add_ends(batch.edges, -mean, mean)
    shift, square = (ops.sum(batch.edges.incoming, torch.cat([gaps, gaps * gaps], 1)) * share).chunk(2, 1)
    return shift, _inverse_deviation(
        (ops.sum_neighbours(closed, variance) + square - shift * shift) * correction
    )


@per_batch
def first_rows_and_correction(batch: GraphBatch, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    sizes = batch.graphs.sizes(dtype)[:, None]
    return batch.graphs.starts.long().index_select(0, batch.graphs.owner), sizes / (sizes - 1).clamp(min=1)


def unitynorm(
    ops: Primitives,
    batch: GraphBatch,
    features: torch.Tensor,
    gains: torch.Tensor,
    bias: torch.Tensor,
    statistics: Statistics,
) -> torch.Tensor:
    """`gains` (4, C) weigh the standardisations by the batch, the node, the graph and the neighbourhood."""
    of_batch, of_node, of_graph, of_neighbours = gains.unbind()
    first_rows, correction = first_rows_and_correction(batch, features.dtype)
    # Relative to the graph's first row, equal rows are exactly 0: 1e5 times a rounding error would show.
    relative = features - features.detach().index_select(0, first_rows)
    relative = relative + ops.spread(batch.graphs, ops.mean(batch.graphs, relative, -1.0))
    by_graph = of_graph * _inverse_deviation(ops.mean_square(batch.graphs, relative) * correction)
    output = _standardise(features, statistics, of_batch, bias) + relative * ops.spread(
        batch.graphs, by_graph
    )
    # With a bias, since CUDA's backward pass has failed on a weight alone, above 65,536 rows.
    no_bias = torch.zeros_like(of_node)
    output = output + functional.layer_norm(features, of_node.shape, of_node, no_bias, UNITYNORM_EPS)
    mean = features.mean(1, keepdim=True)
    centred = features - mean
    shift, scale = _by_neighbourhood(
        ops, batch, mean, (centred * centred).mean(1, keepdim=True), features.shape[1]
    )
    return output + (centred + shift) * (scale @ of_neighbours[None])
