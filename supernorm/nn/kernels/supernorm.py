"""SuperNorm as one autograd step: two sweeps over the features forward, and two backward."""

from typing import Any

import dgl
import numpy as np
import torch
from torch.nn import functional

from supernorm.factors.scalings import Scalings, scalings
from supernorm.nn import formula
from supernorm.nn.formula import Statistics, Weights
from supernorm.nn.kernels import supernorm_backward
from supernorm.nn.kernels import supernorm_forward as passes
from supernorm.nn.kernels.chunks import Chunks, chunks_of
from supernorm.nn.kernels.dispatch import array, new_rows
from supernorm.nn.kernels.lanes import LANES
from supernorm.nn.kernels.team import team_for


def _channel_table(width: int, weights: Weights, statistics: Statistics) -> np.ndarray:
    channels = np.zeros((8, width), np.float32)
    rows = passes.BASE, passes.BIAS, passes.W_RC, passes.W_RE, passes.MEAN, passes.VARIANCE
    for row, vector in zip(rows, (*weights, statistics.mean, statistics.variance), strict=True):
        if vector is not None:
            channels[row] = vector.detach().numpy()
    channels[passes.BASE] /= 2
    channels[passes.GAIN] = 1 if weights.weight is None else 0.5
    return channels


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, batch: tuple[Scalings, Chunks, Statistics], features: torch.Tensor, *vectors: Any
    ) -> torch.Tensor:
        (_, chunks, statistics), h = batch, array(features)
        rows, width = h.shape
        channels = _channel_table(width, Weights(*vectors), statistics)
        lengths = 3 * len(chunks.owner), 2 * len(chunks.owner), len(chunks.log2_e)
        tables = channels, *(new_rows(length, width).numpy() for length in lengths)
        graph_means, output = np.empty((len(chunks.sizes), width)), new_rows(rows, width)
        inputs = team_for(h.size), h, tuple(chunks), tables, statistics.from_batch
        passes.forward(
            *inputs, float(statistics.momentum), float(statistics.eps), graph_means, output.numpy()
        )
        if statistics.from_batch and statistics.mean is not None and statistics.variance is not None:
            statistics.mean.numpy()[:], statistics.variance.numpy()[:] = (
                channels[passes.MEAN],
                channels[passes.VARIANCE],
            )
        context.save_for_backward(features, *vectors)
        context.batch, context.tables, context.graph_means = batch, tables, graph_means
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            return None, *_differentiable_gradients(context, gradient)
        (_, chunks, statistics), h = context.batch, array(context.saved_tensors[0])
        output, vectors = new_rows(*h.shape), np.empty((4, h.shape[1]), np.float32)
        inputs = team_for(h.size), h, tuple(chunks), context.tables, statistics.from_batch
        supernorm_backward.backward(*inputs, context.graph_means, array(gradient), output.numpy(), vectors)
        needed = zip(vectors, context.needs_input_grad[2:], strict=True)
        return None, output, *(torch.from_numpy(vector) if need else None for vector, need in needed)


def _differentiable_gradients(context: Any, gradient: torch.Tensor) -> list[torch.Tensor | None]:
    """The gradients through the plain formula, for a caller who will differentiate them again."""
    found, _, statistics = context.batch
    # The forward pass's own copies: the buffers must not be updated twice, and may have moved on since.
    mean, variance = (torch.from_numpy(context.tables[0][row]) for row in (passes.MEAN, passes.VARIANCE))
    statistics = statistics._replace(mean=mean.clone(), variance=variance.clone())
    # Views, so that each gradient is the direct one even if the features depend on the same weights.
    inputs = [tensor if tensor is None else tensor.view_as(tensor) for tensor in context.saved_tensors]
    needed = context.needs_input_grad[1:]
    output = formula.supernorm(inputs[0], found, Weights(*inputs[1:]), statistics)
    wanted = [tensor for tensor, need in zip(inputs, needed, strict=True) if need]
    gradients = iter(torch.autograd.grad(output, wanted, gradient, create_graph=True))
    return [next(gradients) if need else None for need in needed]


def fused_supernorm(
    graph: dgl.DGLGraph, features: torch.Tensor, weights: Weights, statistics: Statistics
) -> torch.Tensor:
    """Equals `formula.supernorm` for float32 on the CPU."""
    width = features.shape[1]
    if width >= LANES:
        return _Fused.apply((scalings(graph), chunks_of(graph), statistics), features, *weights)

    def widened(tensor: Any) -> Any:
        return tensor if tensor is None else functional.pad(tensor, (0, LANES - width))

    wide = statistics._replace(mean=widened(statistics.mean), variance=widened(statistics.variance))
    output = fused_supernorm(graph, widened(features), Weights(*map(widened, weights)), wide)
    for narrow, updated in zip(statistics[:2], wide[:2], strict=True):
        if statistics.from_batch and narrow is not None and updated is not None:
            narrow.copy_(updated[:width])
    return output[:, :width].contiguous()
