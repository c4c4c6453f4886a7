"""SuperNorm as one autograd step: two passes over the features forward, and two backward."""

import math
from typing import Any, NamedTuple

import dgl
import numpy as np
import torch
from torch.nn import functional

from supernorm.factors.memo import per_graph
from supernorm.factors.scalings import Scalings, factor_fields, scalings
from supernorm.nn import formula
from supernorm.nn.formula import Statistics, Weights
from supernorm.nn.kernels import supernorm_passes as passes
from supernorm.nn.kernels.dispatch import array, in_parallel, new_rows
from supernorm.nn.kernels.lanes import LANES

CHUNK_ROWS = 32  # few enough for the first-level cache, and for float32 sums


class Chunks(NamedTuple):
    """A batch's scalings in the form that `supernorm_passes` describes."""

    scalings: Scalings
    sizes: np.ndarray
    log2_e: np.ndarray
    bounds: np.ndarray
    owner: np.ndarray
    centred: np.ndarray
    c_mean: np.ndarray
    c_spread: np.ndarray


@per_graph(factor_fields)
def _chunks(graph: dgl.DGLGraph) -> Chunks:
    found = scalings(graph)
    sizes = array(found.segments.sizes)
    log2_e = (array(found.log_enhancement) / math.log(2)).astype(np.float32)
    return Chunks(found, sizes, log2_e, *passes.cut_chunks(sizes, array(found.calibration), CHUNK_ROWS))


def _standardisation(
    mean: np.ndarray, variance: np.ndarray, rows: int, statistics: Statistics
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and 1 / deviation to use, given the batch's. Updates the running statistics."""
    if statistics.mean is not None and statistics.variance is not None:
        running_mean, running_variance = statistics.mean.numpy(), statistics.variance.numpy()
        if statistics.from_batch:
            running_mean += statistics.momentum * (mean - running_mean)
            running_variance += statistics.momentum * (variance * (rows / (rows - 1)) - running_variance)
        else:
            mean, variance = running_mean.astype(np.float64), running_variance.astype(np.float64)
    return mean, (variance + statistics.eps) ** -0.5


def _channel_table(scale: np.ndarray, weights: Weights) -> np.ndarray:
    channels = np.zeros((5, len(scale)), np.float32)
    channels[passes.SCALE], channels[passes.GAIN] = scale, 1
    if weights.weight is not None and weights.bias is not None:
        channels[passes.BASE], channels[passes.GAIN] = array(weights.weight) / 2, 0.5
        channels[passes.BIAS] = array(weights.bias)
    if weights.enhancement is not None:
        channels[passes.EXPONENT] = array(weights.enhancement)
    return channels


class _Fused(torch.autograd.Function):
    @staticmethod
    @np.errstate(all="ignore")  # a diverged run passes NaN through, as torch does
    def forward(
        context: Any, chunks: Chunks, statistics: Statistics, features: torch.Tensor, *vectors: Any
    ) -> torch.Tensor:
        weights, h = Weights(*vectors), array(features)
        _, sizes, log2_e, bounds, owner, centred, c_mean, c_spread = chunks
        rows, width = h.shape
        weight = np.zeros(width) if weights.calibration is None else array(weights.calibration).astype(np.float64)

        moments = np.empty((3 * len(owner), width), np.float32)
        in_parallel(passes.chunk_moments, len(owner), h.size, h, bounds, centred, moments)
        graph_means, mean, variance = passes.batch_moments(h, bounds, owner, sizes, c_mean, c_spread, moments, weight)
        mean, scale = _standardisation(mean, variance, rows, statistics)
        lines = passes.chunk_lines(h, bounds, owner, c_mean, graph_means, weight, mean, scale)
        channels, output = _channel_table(scale, weights), new_rows(rows, width)
        in_parallel(
            passes.write_output, len(owner), h.size, h, bounds, centred, log2_e, lines, channels, output.numpy()
        )

        context.save_for_backward(features, *vectors)
        context.kept = chunks, statistics, moments, graph_means, weight, mean, scale, lines, channels
        return output

    @staticmethod
    @np.errstate(all="ignore")
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            return None, None, *_differentiable_gradients(context, gradient)
        chunks, statistics, moments, graph_means, weight, _, scale, lines, channels = context.kept
        _, sizes, log2_e, bounds, owner, centred, c_mean, c_spread = chunks
        h = array(context.saved_tensors[0])
        rows, width = h.shape
        inputs = h, bounds, centred, log2_e, lines, channels, array(gradient)

        sums = np.empty((6 * len(owner), width), np.float32)
        in_parallel(passes.chunk_gradient_sums, len(owner), h.size, *inputs, sums)
        totals = passes.batch_gradient_sums(sums)
        means = totals / rows if statistics.from_batch else np.zeros_like(totals)
        calibration_gradient, shared = passes.graph_gradients(
            *(bounds, owner, sizes, c_mean, c_spread, moments, lines, sums, graph_means),
            *(weight, scale, means[passes.U], means[passes.U_X]),
        )
        output, u_x_mean = new_rows(rows, width), means[passes.U_X, None].astype(np.float32)
        in_parallel(passes.write_gradient, len(owner), h.size, *inputs, owner, shared, u_x_mean, output.numpy())

        enhancement_gradient = totals[passes.G_X_POWER_LOG] * channels[passes.GAIN] * math.log(2)
        vectors = totals[passes.G_X] / 2, totals[passes.G], calibration_gradient, enhancement_gradient
        needed = context.needs_input_grad[3:]
        return (
            *(None, None, output),
            *(torch.from_numpy(v.astype(np.float32)) if need else None for v, need in zip(vectors, needed, strict=True)),
        )


def _differentiable_gradients(context: Any, gradient: torch.Tensor) -> list[torch.Tensor | None]:
    """The gradients through the plain formula, for a caller who will differentiate them again."""
    chunks, statistics, *_, mean, scale, _, _ = context.kept
    if statistics.from_batch:
        statistics = statistics._replace(mean=None, variance=None)
    else:  # the buffers may have moved on since the forward pass
        mean, variance = (torch.from_numpy(v).float() for v in (mean, scale**-2 - statistics.eps))
        statistics = statistics._replace(mean=mean, variance=variance)
    # Views, so that each gradient is the direct one even if the features depend on the same weights.
    inputs = [tensor if tensor is None else tensor.view_as(tensor) for tensor in context.saved_tensors]
    needed = context.needs_input_grad[2:]
    output = formula.supernorm(inputs[0], chunks.scalings, Weights(*inputs[1:]), statistics)
    wanted = [tensor for tensor, need in zip(inputs, needed, strict=True) if need]
    gradients = iter(torch.autograd.grad(output, wanted, gradient, create_graph=True))
    return [next(gradients) if need else None for need in needed]


def fused_supernorm(
    graph: dgl.DGLGraph, features: torch.Tensor, weights: Weights, statistics: Statistics
) -> torch.Tensor:
    """Equals `formula.supernorm` for float32 on the CPU."""
    width = features.shape[1]
    if width >= LANES:
        return _Fused.apply(_chunks(graph), statistics, features, *weights)

    def widened(tensor: Any) -> Any:
        return tensor if tensor is None else functional.pad(tensor, (0, LANES - width))

    wide = statistics._replace(mean=widened(statistics.mean), variance=widened(statistics.variance))
    output = _Fused.apply(_chunks(graph), wide, widened(features), *map(widened, weights))
    for narrow, updated in zip(statistics[:2], wide[:2], strict=True):
        if statistics.from_batch and narrow is not None and updated is not None:
            narrow.copy_(updated[:width])
    return output[:, :width].contiguous()
