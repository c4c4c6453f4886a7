"""BatchNorm, ExpreNorm, GraphNorm and UnityNorm as one autograd step each, on the passes of `moments`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from supernorm.graph.batch import GraphBatch
from supernorm.graph.memo import per_batch
from supernorm.graph.structure import Edges, Segments
from supernorm.ops import normalisations
from supernorm.ops.fused import moments
from supernorm.ops.fused.by_node import ByNode
from supernorm.ops.fused.chunks import cut
from supernorm.ops.fused.moments import BATCH_GAIN, BIAS, GRAPH_GAIN, MEAN_SCALE, NOT
from supernorm.ops.fused.tensors import array, is_stock, new_rows, require_rows
from supernorm.ops.fused.threads import threads_for
from supernorm.ops.second_derivatives import differentiable_gradients
from supernorm.ops.torch import Ops

_NO_STATISTICS = np.empty(0, np.float32), np.empty(0, np.float32), 0.0, 1.0


class _Recipe(NamedTuple):
    """`rows` places the weights among the kernel's. UnityNorm has `edges`, and its two further gains come last."""

    reference: Callable[..., torch.Tensor]
    parts: tuple[moments.Runs, np.ndarray]
    ways: tuple[int, int]
    rows: tuple[int, ...]
    running: tuple[np.ndarray, np.ndarray, float, float] = _NO_STATISTICS
    edges: Edges | None = None


def _parts(sizes: np.ndarray, by_size: bool = False) -> tuple[moments.Runs, np.ndarray]:
    return moments.Runs(sizes, *cut(sizes)), np.maximum(sizes, 1) ** (-0.5 if by_size else 0.0)


@per_batch
def _of_graphs(graphs: Segments, by_size: bool) -> tuple[moments.Runs, np.ndarray]:
    return _parts(np.diff(array(graphs.starts)).astype(np.int64), by_size)


@functools.lru_cache(maxsize=1)
def _of_one(rows: int) -> tuple[moments.Runs, np.ndarray]:
    return _parts(np.array([rows]))


class _Standardise(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, recipe: _Recipe, features: torch.Tensor, *vectors: torch.Tensor
    ) -> torch.Tensor:
        (runs, factors), h, output = recipe.parts, array(features), new_rows(*features.shape)
        require_rows(features, runs.bounds[-1])
        weights = np.zeros((4, h.shape[1]), np.float32)
        for row, vector in zip(recipe.rows, vectors, strict=False):
            weights[row] = array(vector)
        given = runs, h, recipe.ways, factors, weights
        context.given = *given, *moments.forward(threads_for(h.size), *given, recipe.running, output.numpy())
        context.recipe, context.by_node = recipe, recipe.edges and ByNode(recipe.edges, h, array(vectors[-1]))
        if context.by_node:
            context.by_node.add_to(output.numpy())
        context.save_for_backward(features, *vectors)
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        saved, recipe = context.saved_tensors, context.recipe
        if torch.is_grad_enabled():
            return None, *differentiable_gradients(
                recipe.reference, saved, context.needs_input_grad[1:], gradient
            )
        g, output = array(gradient), new_rows(*gradient.shape)
        arguments: Any = threads_for(g.size), *context.given, g, output.numpy()
        wanted = moments.backward(*arguments)
        found = [wanted[row] for row in recipe.rows]
        if context.by_node:
            found.append(context.by_node.add_gradient(g, output.numpy()))
        return None, output, *map(torch.from_numpy, found)


def _suits(features: torch.Tensor, weight: torch.Tensor) -> bool:
    return (
        features.dtype == weight.dtype == torch.float32
        and features.shape[1:] == weight.shape
        and len(features) > 1
    )


def batchnorm(
    ops: Ops,
    plain: Any,
    features: torch.Tensor,
    graphs: Segments | None = None,
    batch: GraphBatch | None = None,
) -> torch.Tensor:
    """Evaluation is one pass in torch too. A layer that someone has replaced, watched or reset is simply called."""
    is_usual = is_stock(plain, nn.BatchNorm1d) and plain.training and plain.affine and plain.momentum
    if not (is_usual and plain.track_running_stats and _suits(features, weight := plain.weight)):
        return Ops.batchnorm(ops, plain, features, graphs)

    def reference(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return nn.functional.batch_norm(
            normalisations.by_size(rows, graphs), None, None, weight, bias, True, 0, plain.eps
        )

    plain.num_batches_tracked.add_(1)
    running = plain.running_mean.numpy(), plain.running_var.numpy(), float(plain.momentum), float(plain.eps)
    parts = _of_one(len(features)) if graphs is None else _of_graphs(graphs, True)
    recipe = _Recipe(reference, parts, (moments.BY_BATCH, NOT), (BATCH_GAIN, BIAS), running)
    return _Standardise.apply(recipe, features, weight, plain.bias)


def graphnorm(
    ops: Ops,
    batch: GraphBatch,
    features: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    mean_scale: torch.Tensor,
) -> torch.Tensor:
    reference, vectors = functools.partial(Ops().graphnorm, batch), (weight, bias, mean_scale)
    if not _suits(features, weight):
        return reference(features, *vectors)
    ways, rows = (NOT, moments.AS_GRAPHNORM), (GRAPH_GAIN, BIAS, MEAN_SCALE)
    return _Standardise.apply(
        _Recipe(reference, _of_graphs(batch.graphs, False), ways, rows), features, *vectors
    )


def unitynorm(
    ops: Ops,
    batch: GraphBatch,
    features: torch.Tensor,
    gains: torch.Tensor,
    bias: torch.Tensor,
    statistics: Any,
) -> torch.Tensor:
    if not _suits(features, bias):
        return Ops.unitynorm(ops, batch, features, gains, bias, statistics)
    frozen = statistics._replace(mean=statistics.mean.clone(), variance=statistics.variance.clone())

    def reference(rows: Any, of_batch: Any, of_graph: Any, bias: Any, others: Any) -> torch.Tensor:
        return Ops().unitynorm(
            batch, rows, torch.stack([of_batch, others[0], of_graph, others[1]]), bias, frozen
        )

    ways = moments.BY_BATCH if statistics.from_batch else moments.BY_RUNNING, moments.AS_UNITYNORM
    running = (
        statistics.mean.numpy(),
        statistics.variance.numpy(),
        float(statistics.momentum),
        float(statistics.eps),
    )
    parts, rows = _of_graphs(batch.graphs, False), (BATCH_GAIN, GRAPH_GAIN, BIAS)
    recipe = _Recipe(reference, parts, ways, rows, running, batch.edges)
    return _Standardise.apply(recipe, features, *gains[::2].unbind(), bias, gains[1::2])
