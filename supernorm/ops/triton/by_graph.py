"""Standardising each graph on its own, as GraphNorm and one of UnityNorm's parts do: one kernel each way."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

from supernorm.graph.structure import Segments
from supernorm.ops.normalisations import GRAPHNORM_EPS
from supernorm.ops.triton.tiles import (
    GRAPH_ROWS,
    by_graphs,
    graph_mean,
    graph_size,
    graph_tile,
    graph_zeros,
    inverse_deviation,
    own_graph,
)
from supernorm.ops.triton.totals import total_of

_GRAPHNORM_EPS = tl.constexpr(GRAPHNORM_EPS)


@triton.jit
def _scale(squares: tl.tensor, size: tl.tensor, AS_GRAPHNORM: tl.constexpr) -> tuple:
    """The scale for this sum of squares, and its derivative by that sum."""
    if AS_GRAPHNORM:
        scale = tl.rsqrt(squares / size + _GRAPHNORM_EPS)
        return scale, -0.5 * scale * scale * scale / size
    else:
        freedom = tl.maximum(size - 1, 1.0)
        scale, slope = inverse_deviation(squares / freedom)
        return scale, slope / freedom


@triton.jit
def _mean_share(mean_scale: tl.tensor, channels: tl.tensor, is_channel: tl.tensor) -> tl.tensor:
    if mean_scale is None:
        return 1.0
    else:
        return tl.load(mean_scale + channels, is_channel, 0.0)


@triton.jit
def _forward(
    features: tl.tensor,
    starts: tl.tensor,
    weight: tl.tensor,
    mean_scale: tl.tensor,
    moments: tl.tensor,
    addend: tl.tensor,
    output: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    graph, first, end, channels, is_channel = own_graph(starts, WIDTH)
    mean = graph_mean(features, first, end, channels, WIDTH)
    centre = (_mean_share(mean_scale, channels, is_channel) * mean)[None, :]
    total = graph_zeros()
    start = first
    while start < end:
        _, places, inside = graph_tile(start, end, channels, WIDTH)
        shifted = tl.where(inside, tl.load(features + places, inside, 0.0) - centre, 0.0)
        total += shifted * shifted
        start += GRAPH_ROWS
    squares = tl.sum(total, 0)
    tl.store(moments + 2 * graph * WIDTH + channels, mean, is_channel)
    tl.store(moments + (2 * graph + 1) * WIDTH + channels, squares, is_channel)

    scale = _scale(squares, graph_size(first, end), mean_scale is not None)[0]
    gain = (tl.load(weight + channels, is_channel, 0.0) * scale)[None, :]
    start = first
    while start < end:
        _, places, inside = graph_tile(start, end, channels, WIDTH)
        if mean_scale is None:
            added = tl.load(addend + places, inside, 0.0)
        else:
            added = tl.load(addend + channels, is_channel, 0.0)[None, :]
        tl.store(output + places, (tl.load(features + places, inside, 0.0) - centre) * gain + added, inside)
        start += GRAPH_ROWS


@triton.jit
def _backward(
    features: tl.tensor,
    starts: tl.tensor,
    weight: tl.tensor,
    mean_scale: tl.tensor,
    moments: tl.tensor,
    gradient: tl.tensor,
    output: tl.tensor,
    sums: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    """`sums` get this graph's part of the gradients of the weight, the bias and the mean's scale."""
    graph, first, end, channels, is_channel = own_graph(starts, WIDTH)
    size, share = graph_size(first, end), _mean_share(mean_scale, channels, is_channel)
    mean = tl.load(moments + 2 * graph * WIDTH + channels, is_channel, 0.0)
    squares = tl.load(moments + (2 * graph + 1) * WIDTH + channels, is_channel, 0.0)
    centre = (share * mean)[None, :]
    flat, sloped = graph_zeros(), graph_zeros()
    start = first
    while start < end:
        _, places, inside = graph_tile(start, end, channels, WIDTH)
        incoming = tl.load(gradient + places, inside, 0.0)
        flat += incoming
        sloped += incoming * (tl.load(features + places, inside, 0.0) - centre)
        start += GRAPH_ROWS
    of_bias, of_gain = tl.sum(flat, 0), tl.sum(sloped, 0)

    scale, slope = _scale(squares, size, mean_scale is not None)
    gamma = tl.load(weight + channels, is_channel, 0.0)
    gain, through_squares = gamma * scale, 2 * gamma * of_gain * slope
    of_shift = gain * of_bias + through_squares * size * (1 - share) * mean
    own = sums + 3 * graph * WIDTH + channels
    tl.store(own, of_gain * scale, is_channel)
    tl.store(own + WIDTH, of_bias, is_channel)
    tl.store(own + 2 * WIDTH, -mean * of_shift, is_channel)

    through_mean = (share * of_shift / size)[None, :]
    start = first
    while start < end:
        _, places, inside = graph_tile(start, end, channels, WIDTH)
        direct = gain[None, :] * tl.load(gradient + places, inside, 0.0)
        shifted = tl.load(features + places, inside, 0.0) - centre
        tl.store(output + places, direct + through_squares[None, :] * shifted - through_mean, inside)
        start += GRAPH_ROWS


class ByGraph(torch.autograd.Function):
    """With a `mean_scale`, GraphNorm, whose `addend` is its bias. Without, UnityNorm's part, added to (N, C)."""

    @staticmethod
    def forward(
        context: Any,
        graphs: Segments,
        features: torch.Tensor,
        weight: torch.Tensor,
        addend: torch.Tensor,
        mean_scale: torch.Tensor | None,
    ) -> torch.Tensor:
        features, width = features.contiguous(), features.shape[1]
        given = features, graphs.starts, weight, mean_scale, features.new_empty(graphs.count, 2, width)
        output = torch.empty_like(features)
        _forward[by_graphs(graphs.count, width)](*given, addend, output, width)
        context.save_for_backward(*given)
        context.graphs, context.is_graphnorm = graphs.count, mean_scale is not None
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradient, width = gradient.contiguous(), gradient.shape[1]
        output, sums = torch.empty_like(gradient), gradient.new_empty(context.graphs, 3, width)
        _backward[by_graphs(context.graphs, width)](*context.saved_tensors, gradient, output, sums, width)
        of_weight, of_bias, of_mean_scale = total_of(sums)
        if context.is_graphnorm:
            return None, output, of_weight, of_bias, of_mean_scale
        return None, output, of_weight, gradient, None
