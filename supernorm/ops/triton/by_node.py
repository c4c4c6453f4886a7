"""UnityNorm's two standardisations over channels: by the node alone, and by the node with its neighbours."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

from supernorm.graph.structure import Edges
from supernorm.ops.normalisations import UNITYNORM_EPS
from supernorm.ops.triton.tiles import by_rows, edge_runs, inverse_deviation, own_rows, tile
from supernorm.ops.triton.totals import total_of

_EPS = tl.constexpr(UNITYNORM_EPS)


@triton.jit
def _pair(pairs: tl.tensor, rows: tl.tensor, is_row: tl.tensor) -> tuple:
    """The two numbers that a table (N, 2) has for each row."""
    return tl.load(pairs + 2 * rows, is_row, 0.0), tl.load(pairs + 2 * rows + 1, is_row, 0.0)


@triton.jit
def _store_pair(
    pairs: tl.tensor, rows: tl.tensor, is_row: tl.tensor, one: tl.tensor, other: tl.tensor
) -> None:
    tl.store(pairs + 2 * rows, one, is_row)
    tl.store(pairs + 2 * rows + 1, other, is_row)


@triton.jit
def _members(degree: tl.tensor, WIDTH: tl.constexpr) -> tuple:
    """The nodes of each neighbourhood, and Bessel's correction for all their values."""
    members = degree.to(tl.float32) + 1
    return members, members * WIDTH / tl.maximum(members * WIDTH - 1, 1.0)


@triton.jit(do_not_specialize=["count"])
def _row_moments(
    features: tl.tensor,
    moments: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows, is_row = own_rows(count, ROWS)
    places, inside = tile(rows, is_row, tl.arange(0, LANES), WIDTH)
    values = tl.load(features + places, inside, 0.0)
    mean = tl.sum(values, 1) / WIDTH
    centred = tl.where(inside, values - mean[:, None], 0.0)
    _store_pair(moments, rows, is_row, mean, tl.sum(centred * centred, 1) / WIDTH)


@triton.jit(do_not_specialize=["count"])
def _forward(
    features: tl.tensor,
    node_gain: tl.tensor,
    neighbourhood_gain: tl.tensor,
    moments: tl.tensor,
    neighbourhoods: tl.tensor,
    starts: tl.tensor,
    sources: tl.tensor,
    addend: tl.tensor,
    output: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """`neighbourhoods` get how far each node's mean lies above its neighbourhood's, and the latter's variance."""
    rows, is_row = own_rows(count, ROWS)
    mean, variance = _pair(moments, rows, is_row)
    gaps, squares = tl.zeros_like(mean), variance
    first, degree, most = edge_runs(starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        mean_there, variance_there = _pair(moments, tl.load(sources + first + step, is_edge, 0), is_edge)
        gap = tl.where(is_edge, mean - mean_there, 0.0)
        gaps += gap
        squares += gap * gap + variance_there
        step += 1
    members, correction = _members(degree, WIDTH)
    shift = gaps / members
    spread = (squares / members - shift * shift) * correction
    _store_pair(neighbourhoods, rows, is_row, shift, spread)

    channels = tl.arange(0, LANES)
    places, inside = tile(rows, is_row, channels, WIDTH)
    centred = tl.load(features + places, inside, 0.0) - mean[:, None]
    scale, _ = inverse_deviation(spread)
    total = tl.load(addend + places, inside, 0.0)
    total += centred * tl.rsqrt(variance + _EPS)[:, None] * tl.load(node_gain + channels, channels < WIDTH)
    total += (
        (centred + shift[:, None]) * scale[:, None] * tl.load(neighbourhood_gain + channels, channels < WIDTH)
    )
    tl.store(output + places, total, inside)


@triton.jit(do_not_specialize=["count"])
def _neighbourhood_gradients(
    features: tl.tensor,
    node_gain: tl.tensor,
    neighbourhood_gain: tl.tensor,
    moments: tl.tensor,
    neighbourhoods: tl.tensor,
    starts: tl.tensor,
    gradient: tl.tensor,
    of_sums: tl.tensor,
    gain_sums: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """`of_sums` get the gradients of each node's `gaps` and `squares`, and `gain_sums` a part of the gains'."""
    rows, is_row = own_rows(count, ROWS)
    channels = tl.arange(0, LANES)
    places, inside = tile(rows, is_row, channels, WIDTH)
    mean, variance = _pair(moments, rows, is_row)
    shift, spread = _pair(neighbourhoods, rows, is_row)
    scale, slope = inverse_deviation(spread)
    incoming = tl.load(gradient + places, inside, 0.0)
    centred = tl.load(features + places, inside, 0.0) - mean[:, None]
    shifted = centred + shift[:, None]
    own = gain_sums + tl.program_id(0).to(tl.int64) * (2 * WIDTH) + channels
    tl.store(own, tl.sum(incoming * centred * tl.rsqrt(variance + _EPS)[:, None], 0), channels < WIDTH)
    tl.store(own + WIDTH, tl.sum(incoming * shifted * scale[:, None], 0), channels < WIDTH)

    _, degree, _ = edge_runs(starts, rows, is_row)
    members, correction = _members(degree, WIDTH)
    gained = incoming * tl.load(neighbourhood_gain + channels, channels < WIDTH, 0.0)
    of_spread = tl.sum(gained * shifted, 1) * slope * correction
    of_shift = tl.sum(gained, 1) * scale - 2 * shift * of_spread
    _store_pair(of_sums, rows, is_row, of_shift / members, of_spread / members)


@triton.jit(do_not_specialize=["count"])
def _feature_gradient(
    features: tl.tensor,
    node_gain: tl.tensor,
    neighbourhood_gain: tl.tensor,
    moments: tl.tensor,
    neighbourhoods: tl.tensor,
    starts: tl.tensor,
    gradient: tl.tensor,
    of_sums: tl.tensor,
    out_starts: tl.tensor,
    targets: tl.tensor,
    output: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows, is_row = own_rows(count, ROWS)
    mean, variance = _pair(moments, rows, is_row)
    shift, spread = _pair(neighbourhoods, rows, is_row)
    of_gaps, of_squares = _pair(of_sums, rows, is_row)
    _, in_degree, _ = edge_runs(starts, rows, is_row)
    of_mean = of_gaps * in_degree + 2 * of_squares * shift * (in_degree + 1)
    of_variance = of_squares
    first, degree, most = edge_runs(out_starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        target = tl.load(targets + first + step, is_edge, 0)
        of_gaps_there, of_squares_there = _pair(of_sums, target, is_edge)
        of_mean -= of_gaps_there + 2 * of_squares_there * (tl.load(moments + 2 * target, is_edge, 0.0) - mean)
        of_variance += of_squares_there
        step += 1

    channels = tl.arange(0, LANES)
    places, inside = tile(rows, is_row, channels, WIDTH)
    incoming = tl.load(gradient + places, inside, 0.0)
    centred = tl.where(inside, tl.load(features + places, inside, 0.0) - mean[:, None], 0.0)
    scale, _ = inverse_deviation(spread)
    node_scale = tl.rsqrt(variance + _EPS)
    by_node = incoming * tl.load(node_gain + channels, channels < WIDTH, 0.0)
    by_neighbourhood = incoming * tl.load(neighbourhood_gain + channels, channels < WIDTH, 0.0)
    of_variance -= 0.5 * node_scale * node_scale * node_scale * tl.sum(by_node * centred, 1)
    of_centred = by_node * node_scale[:, None] + by_neighbourhood * scale[:, None]
    of_centred += centred * (2 * of_variance / WIDTH)[:, None]
    tl.store(output + places, of_centred + ((of_mean - tl.sum(of_centred, 1)) / WIDTH)[:, None], inside)


class ByNode(torch.autograd.Function):
    """`addend` plus both standardisations, each times its gain."""

    @staticmethod
    def forward(
        context: Any,
        edges: Edges,
        features: torch.Tensor,
        node_gain: torch.Tensor,
        neighbourhood_gain: torch.Tensor,
        addend: torch.Tensor,
    ) -> torch.Tensor:
        features, (count, width) = features.contiguous(), features.shape
        lanes = triton.next_power_of_2(width)
        programs, rows = by_rows(count, lanes)
        sizes = count, width, lanes, rows
        moments, neighbourhoods = features.new_empty(count, 2), features.new_empty(count, 2)
        given = features, node_gain, neighbourhood_gain, moments, neighbourhoods, edges.incoming.starts
        output = torch.empty_like(features)
        _row_moments[(programs,)](features, moments, *sizes)
        _forward[(programs,)](*given, edges.source, addend, output, *sizes)
        context.save_for_backward(*given)
        context.kept = edges, programs, sizes
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (edges, programs, sizes), gradient = context.kept, gradient.contiguous()
        given = *context.saved_tensors, gradient, gradient.new_empty(len(gradient), 2)
        output, gain_sums = torch.empty_like(gradient), gradient.new_empty(programs, 2, gradient.shape[1])
        _neighbourhood_gradients[(programs,)](*given, gain_sums, *sizes)
        _feature_gradient[(programs,)](*given, edges.out_starts, edges.out_targets, output, *sizes)
        return None, output, *total_of(gain_sums), gradient
