"""Standardising over the batch: BatchNorm, with ExpreNorm's step or SuperNorm's two around it.

Each graph's moments are taken first and then merged, which leaves out the graphs that only pad a batch.
Their rows come out as 0, and get no gradient.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

from supernorm.graph.structure import Segments
from supernorm.ops.normalisations import Statistics
from supernorm.ops.triton.tiles import (
    GRAPH_ROWS,
    by_graphs,
    graph_mean,
    graph_size,
    graph_tile,
    graph_zeros,
    own_graph,
    tile,
)
from supernorm.ops.triton.totals import total_of

# The rows of a graph's moments: the mean of its features, and the mean and squared deviations once adjusted.
_MEAN, _ADJUSTED_MEAN, _SQUARES, _MOMENTS = (tl.constexpr(number) for number in range(4))
# The rows of a graph's sums in the backward pass: the gradients of three vectors, then Σ dz and Σ z dz.
_BIAS, _WEIGHT, _ENHANCEMENT, _FLAT, _SLOPED, _SUMS = (tl.constexpr(number) for number in range(6))
_MERGED_GRAPHS, _MERGED_CHANNELS = tl.constexpr(256), tl.constexpr(8)


@triton.jit
def _vector(pointer: tl.tensor, channels: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """(1, channels), and 0 for a vector that is left out."""
    if pointer is None:
        return tl.zeros(channels.shape, tl.float32)[None, :]
    else:
        return tl.load(pointer + channels, channels < WIDTH, 0.0)[None, :]


@triton.jit
def _column(pointer: tl.tensor, rows: tl.tensor, end: tl.tensor) -> tl.tensor:
    """(rows, 1), and 0 for a field that is left out."""
    if pointer is None:
        return tl.zeros(rows.shape, tl.float32)[:, None]
    else:
        return tl.load(pointer + rows, rows < end, 0.0)[:, None]


@triton.jit
def _size_factor(first: tl.tensor, end: tl.tensor, BY_SIZE: tl.constexpr) -> tl.tensor:
    if BY_SIZE:
        return tl.rsqrt(graph_size(first, end))
    else:
        return 1.0


@triton.jit
def _shift(
    moments: tl.tensor, calibration: tl.tensor, graph: tl.tensor, channels: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """w_RC · mean_g(h), of which calibration adds c_i times to row i."""
    shift = _vector(calibration, channels, WIDTH)
    if calibration is not None:
        shift *= _vector(moments + (graph * _MOMENTS + _MEAN) * WIDTH, channels, WIDTH)
    return shift


@triton.jit
def _gain(weight: tl.tensor, exponent: tl.tensor, log_base: tl.tensor, ENHANCED: tl.constexpr) -> tl.tensor:
    if ENHANCED:
        return 0.5 * (weight + tl.exp(log_base * exponent))
    else:
        return weight


@triton.jit
def _graph_moments(
    features: tl.tensor,
    starts: tl.tensor,
    shares: tl.tensor,
    calibration: tl.tensor,
    moments: tl.tensor,
    WIDTH: tl.constexpr,
    BY_SIZE: tl.constexpr,
) -> None:
    graph, first, end, channels, is_channel = own_graph(starts, WIDTH)
    mean = graph_mean(features, first, end, channels, WIDTH)
    factor, shift = _size_factor(first, end, BY_SIZE), _vector(calibration, channels, WIDTH) * mean[None, :]
    # Calibration moves the mean little, so deviations from the uncalibrated one lose nothing to cancellation.
    total, squares = graph_zeros(), graph_zeros()
    start = first
    while start < end:
        rows, places, inside = graph_tile(start, end, channels, WIDTH)
        centred = tl.where(inside, tl.load(features + places, inside, 0.0) - mean[None, :], 0.0)
        deviation = factor * centred + _column(shares, rows, end) * shift
        total += deviation
        squares += deviation * deviation
        start += GRAPH_ROWS
    size = graph_size(first, end)
    moved = tl.sum(total, 0) / size
    own = moments + graph * _MOMENTS * WIDTH + channels
    tl.store(own + _MEAN * WIDTH, mean, is_channel)
    tl.store(own + _ADJUSTED_MEAN * WIDTH, factor * mean + moved, is_channel)
    tl.store(own + _SQUARES * WIDTH, tl.maximum(tl.sum(squares, 0) - size * moved * moved, 0.0), is_channel)


@triton.jit
def _some_moments(
    moments: tl.tensor,
    starts: tl.tensor,
    start: tl.tensor,
    graphs: tl.tensor,
    channels: tl.tensor,
    WIDTH: tl.constexpr,
) -> tuple:
    """The sizes, means and squared deviations of the graphs from `start` on."""
    graph = start + tl.arange(0, _MERGED_GRAPHS)
    size = tl.load(starts + graph + 1, graph < graphs, 0) - tl.load(starts + graph, graph < graphs, 0)
    places, inside = tile(graph * _MOMENTS, graph < graphs, channels, WIDTH)
    means = tl.load(moments + _ADJUSTED_MEAN * WIDTH + places, inside, 0.0)
    return size.to(tl.float32)[:, None], means, tl.load(moments + _SQUARES * WIDTH + places, inside, 0.0)


@triton.jit(do_not_specialize=["graphs"])
def _merge_moments(
    moments: tl.tensor,
    starts: tl.tensor,
    graphs: tl.tensor,
    mean: tl.tensor,
    variance: tl.tensor,
    running_mean: tl.tensor,
    running_variance: tl.tensor,
    momentum: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    """Chan's formula for the batch's mean and variance, with which it updates the running ones."""
    channels = tl.program_id(0) * _MERGED_CHANNELS + tl.arange(0, _MERGED_CHANNELS)
    is_channel, nodes = channels < WIDTH, tl.load(starts + graphs).to(tl.float32)
    origin = tl.load(moments + _ADJUSTED_MEAN * WIDTH + channels, is_channel, 0.0)
    total = tl.zeros((_MERGED_CHANNELS,), tl.float32)
    start = 0
    while start < graphs:
        sizes, means, _ = _some_moments(moments, starts, start, graphs, channels, WIDTH)
        total += tl.sum(sizes * (means - origin[None, :]), 0)
        start += _MERGED_GRAPHS
    centre = origin + total / nodes

    total = tl.zeros((_MERGED_CHANNELS,), tl.float32)
    start = 0
    while start < graphs:
        sizes, means, squares = _some_moments(moments, starts, start, graphs, channels, WIDTH)
        gap = means - centre[None, :]
        total += tl.sum(squares + sizes * gap * gap, 0)
        start += _MERGED_GRAPHS
    tl.store(mean + channels, centre, is_channel)
    tl.store(variance + channels, total / nodes, is_channel)
    if running_mean is not None:
        before = tl.load(running_mean + channels, is_channel, 0.0)
        tl.store(running_mean + channels, before + momentum * (centre - before), is_channel)
        before = tl.load(running_variance + channels, is_channel, 0.0)
        tl.store(running_variance + channels, before + momentum * (total / (nodes - 1) - before), is_channel)


@triton.jit(do_not_specialize=["graphs"])
def _standardise(
    features: tl.tensor,
    starts: tl.tensor,
    shares: tl.tensor,
    log_bases: tl.tensor,
    weight: tl.tensor,
    calibration: tl.tensor,
    enhancement: tl.tensor,
    moments: tl.tensor,
    mean: tl.tensor,
    variance: tl.tensor,
    eps: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    graphs: tl.tensor,
    WIDTH: tl.constexpr,
    BY_SIZE: tl.constexpr,
) -> None:
    graph, first, end, channels, _ = own_graph(starts, WIDTH)
    factor, shift = _size_factor(first, end, BY_SIZE), _shift(moments, calibration, graph, channels, WIDTH)
    centre, scale = _vector(mean, channels, WIDTH), tl.rsqrt(_vector(variance, channels, WIDTH) + eps)
    gamma, exponent = _vector(weight, channels, WIDTH), _vector(enhancement, channels, WIDTH)
    beta = _vector(bias, channels, WIDTH)
    start = first
    while start < end:
        rows, places, inside = graph_tile(start, end, channels, WIDTH)
        centred = factor * tl.load(features + places, inside, 0.0) - centre
        standard = (centred + _column(shares, rows, end) * shift) * scale
        gain = _gain(gamma, exponent, _column(log_bases, rows, end), enhancement is not None)
        tl.store(output + places, tl.where(graph < graphs, standard * gain + beta, 0.0), inside)
        start += GRAPH_ROWS


@triton.jit
def _graph_sums(
    features: tl.tensor,
    starts: tl.tensor,
    shares: tl.tensor,
    log_bases: tl.tensor,
    weight: tl.tensor,
    calibration: tl.tensor,
    enhancement: tl.tensor,
    moments: tl.tensor,
    mean: tl.tensor,
    variance: tl.tensor,
    eps: tl.tensor,
    gradient: tl.tensor,
    sums: tl.tensor,
    WIDTH: tl.constexpr,
    BY_SIZE: tl.constexpr,
) -> None:
    graph, first, end, channels, is_channel = own_graph(starts, WIDTH)
    factor, shift = _size_factor(first, end, BY_SIZE), _shift(moments, calibration, graph, channels, WIDTH)
    centre, scale = _vector(mean, channels, WIDTH), tl.rsqrt(_vector(variance, channels, WIDTH) + eps)
    gamma, exponent = _vector(weight, channels, WIDTH), _vector(enhancement, channels, WIDTH)
    of_bias, of_gain, of_exponent = graph_zeros(), graph_zeros(), graph_zeros()
    flat, sloped = graph_zeros(), graph_zeros()
    start = first
    while start < end:
        rows, places, inside = graph_tile(start, end, channels, WIDTH)
        centred = factor * tl.load(features + places, inside, 0.0) - centre
        standard = (centred + _column(shares, rows, end) * shift) * scale
        incoming = tl.load(gradient + places, inside, 0.0)
        of_bias += incoming
        of_gain += incoming * standard
        if enhancement is not None:
            log_base = _column(log_bases, rows, end)
            of_standard = incoming * _gain(gamma, exponent, log_base, True)
            of_exponent += incoming * standard * tl.exp(log_base * exponent) * log_base
            flat += of_standard
            sloped += of_standard * standard
        start += GRAPH_ROWS
    own = sums + graph * _SUMS * WIDTH + channels
    bias_sum, gain_sum = tl.sum(of_bias, 0), tl.sum(of_gain, 0)
    if enhancement is not None:
        weight_sum, exponent_sum = 0.5 * gain_sum, 0.5 * tl.sum(of_exponent, 0)
        flat_sum, sloped_sum = tl.sum(flat, 0), tl.sum(sloped, 0)
    else:
        gain = tl.load(weight + channels, is_channel, 0.0)
        weight_sum, exponent_sum = gain_sum, tl.zeros_like(gain_sum)
        flat_sum, sloped_sum = gain * bias_sum, gain * gain_sum
    tl.store(own + _BIAS * WIDTH, bias_sum, is_channel)
    tl.store(own + _WEIGHT * WIDTH, weight_sum, is_channel)
    tl.store(own + _ENHANCEMENT * WIDTH, exponent_sum, is_channel)
    tl.store(own + _FLAT * WIDTH, flat_sum, is_channel)
    tl.store(own + _SLOPED * WIDTH, sloped_sum, is_channel)


@triton.jit(do_not_specialize=["graphs"])
def _feature_gradient(
    features: tl.tensor,
    starts: tl.tensor,
    shares: tl.tensor,
    log_bases: tl.tensor,
    weight: tl.tensor,
    calibration: tl.tensor,
    enhancement: tl.tensor,
    moments: tl.tensor,
    mean: tl.tensor,
    variance: tl.tensor,
    eps: tl.tensor,
    gradient: tl.tensor,
    sums: tl.tensor,
    output: tl.tensor,
    calibration_sums: tl.tensor,
    graphs: tl.tensor,
    WIDTH: tl.constexpr,
    BY_SIZE: tl.constexpr,
    FROM_BATCH: tl.constexpr,
) -> None:
    """With calibration it takes two passes: the first finds the shift's gradient, which all rows get a part of."""
    graph, first, end, channels, is_channel = own_graph(starts, WIDTH)
    factor, shift = _size_factor(first, end, BY_SIZE), _shift(moments, calibration, graph, channels, WIDTH)
    centre, scale = _vector(mean, channels, WIDTH), tl.rsqrt(_vector(variance, channels, WIDTH) + eps)
    gamma, exponent = _vector(weight, channels, WIDTH), _vector(enhancement, channels, WIDTH)
    per_node = 1 / tl.load(starts + graphs).to(tl.float32) if FROM_BATCH else 0.0
    flat = per_node * _vector(sums + _FLAT * WIDTH, channels, WIDTH)
    sloped = per_node * _vector(sums + _SLOPED * WIDTH, channels, WIDTH)

    through_mean = tl.zeros_like(centre)
    for is_last in tl.static_range(calibration is None, 2):
        of_shift = graph_zeros()
        start = first
        while start < end:
            rows, places, inside = graph_tile(start, end, channels, WIDTH)
            share = _column(shares, rows, end)
            standard = (factor * tl.load(features + places, inside, 0.0) - centre + share * shift) * scale
            gain = _gain(gamma, exponent, _column(log_bases, rows, end), enhancement is not None)
            of_adjusted = scale * (tl.load(gradient + places, inside, 0.0) * gain - flat - standard * sloped)
            of_adjusted = tl.where(graph < graphs, of_adjusted, 0.0)
            if is_last:
                tl.store(output + places, factor * of_adjusted + through_mean, inside)
            else:
                of_shift += share * of_adjusted
            start += GRAPH_ROWS
        if not is_last:
            total = tl.sum(of_shift, 0)
            through_mean = _vector(calibration, channels, WIDTH) * total[None, :] / graph_size(first, end)
            own_mean = tl.load(moments + (graph * _MOMENTS + _MEAN) * WIDTH + channels, is_channel, 0.0)
            tl.store(calibration_sums + graph * WIDTH + channels, own_mean * total, is_channel)


class Rows(NamedTuple):
    """The rows' graphs, whether to divide by the root of their sizes, and SuperNorm's c and log e."""

    graphs: Segments
    by_size: bool = False
    shares: torch.Tensor | None = None
    log_bases: torch.Tensor | None = None


class ByBatch(torch.autograd.Function):
    """z · weight + bias, or with `enhancement` z · (weight + e^enhancement) / 2 + bias."""

    @staticmethod
    def forward(
        context: Any,
        rows: Rows,
        statistics: Statistics,
        features: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor,
        calibration: torch.Tensor | None,
        enhancement: torch.Tensor | None,
    ) -> torch.Tensor:
        features, graphs, width = features.contiguous(), rows.graphs, features.shape[1]
        real, grid = graphs.count - graphs.padding, by_graphs(graphs.count, width)
        moments = features.new_empty(graphs.count, _MOMENTS.value, width)
        if statistics.from_batch or calibration is not None:
            _graph_moments[grid](
                features, graphs.starts, rows.shares, calibration, moments, width, rows.by_size
            )
        mean, variance = running = statistics.mean, statistics.variance
        if statistics.from_batch:
            mean, variance = features.new_empty(width), features.new_empty(width)
            _merge_moments[(triton.cdiv(width, _MERGED_CHANNELS.value),)](
                moments, graphs.starts, real, mean, variance, *running, float(statistics.momentum), width
            )
        given = features, graphs.starts, rows.shares, rows.log_bases, weight, calibration, enhancement
        given, output = (*given, moments, mean, variance), torch.empty_like(features)  # type: ignore[assignment]
        _standardise[grid](*given, statistics.eps, bias, output, real, width, rows.by_size)
        context.save_for_backward(*given)
        context.kept = rows, statistics
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        rows, statistics = context.kept
        gradient, graphs, width = gradient.contiguous(), rows.graphs, gradient.shape[1]
        given, real = (*context.saved_tensors, statistics.eps, gradient), graphs.count - graphs.padding
        sums = gradient.new_empty(real, _SUMS.value, width)
        _graph_sums[by_graphs(real, width)](*given, sums, width, rows.by_size)
        sums = total_of(sums)
        output, calibration_sums = torch.empty_like(gradient), gradient.new_empty(graphs.count, width)
        _feature_gradient[by_graphs(graphs.count, width)](
            *given, sums, output, calibration_sums, real, width, rows.by_size, statistics.from_batch
        )
        wants_calibration, wants_enhancement = context.needs_input_grad[-2:]
        return (
            None,
            None,
            output,
            sums[_WEIGHT.value],
            sums[_BIAS.value],
            total_of(calibration_sums) if wants_calibration else None,
            sums[_ENHANCEMENT.value] if wants_enhancement else None,
        )
