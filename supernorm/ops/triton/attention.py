"""GAT's scores, softmax and sum in one kernel each way. Nothing is stored per edge."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

from supernorm.graph.structure import Edges
from supernorm.ops.torch import NEGATIVE_SLOPE
from supernorm.ops.triton.tiles import by_rows, edge_runs, own_rows, tile
from supernorm.ops.triton.totals import total_of

_SLOPE = tl.constexpr(NEGATIVE_SLOPE)
# What the forward pass keeps for each node and head: its score as a target, and its softmax's shift and sum.
_SCORE, _PEAK, _TOTAL, _KEPT = (tl.constexpr(number) for number in range(4))


@triton.jit
def _channels(
    HEADS: tl.constexpr, DEPTH: tl.constexpr, HEAD_LANES: tl.constexpr, LANES: tl.constexpr
) -> tuple:
    """A row's channels as (1, heads, depth), and which of them exist."""
    head, lane = tl.arange(0, HEAD_LANES)[None, :, None], tl.arange(0, LANES)[None, None, :]
    return head * DEPTH + lane, (head < HEADS) & (lane < DEPTH)


@triton.jit
def _by_heads(
    rows: tl.tensor, is_row: tl.tensor, channels: tl.tensor, is_channel: tl.tensor, WIDTH: tl.constexpr
) -> tuple:
    """`tile`, as (rows, heads, depth)."""
    return rows.to(tl.int64)[:, None, None] * WIDTH + channels, is_row[:, None, None] & is_channel


@triton.jit
def _leaky_relu(scores: tl.tensor) -> tl.tensor:
    return tl.where(scores > 0, scores, _SLOPE * scores)


@triton.jit(do_not_specialize=["count"])
def _forward(
    values: tl.tensor,
    attention: tl.tensor,
    own_weights: tl.tensor,
    bias: tl.tensor,
    starts: tl.tensor,
    sources: tl.tensor,
    output: tl.tensor,
    attended: tl.tensor,
    softmax: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    HEAD_LANES: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """The softmax is taken in one pass, rescaling the sums whenever a larger logit comes."""
    WIDTH: tl.constexpr = HEADS * DEPTH
    rows, is_row = own_rows(count, ROWS)
    channels, is_channel = _channels(HEADS, DEPTH, HEAD_LANES, LANES)
    places, inside = _by_heads(rows, is_row, channels, is_channel, WIDTH)
    own = tl.load(values + places, inside, 0.0)
    for_sources = tl.load(attention + channels, is_channel, 0.0)
    as_target = tl.sum(own * tl.load(attention + WIDTH + channels, is_channel, 0.0), 2)

    peak = tl.full((ROWS, HEAD_LANES), -3e38, tl.float32)
    total = tl.zeros((ROWS, HEAD_LANES), tl.float32)
    mixed = tl.zeros((ROWS, HEAD_LANES, LANES), tl.float32)
    first, degree, most = edge_runs(starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        source = tl.load(sources + first + step, is_edge, 0)
        there, is_there = _by_heads(source, is_edge, channels, is_channel, WIDTH)
        message = tl.load(values + there, is_there, 0.0)
        logit = _leaky_relu(tl.sum(message * for_sources, 2) + as_target)
        logit = tl.where(is_edge[:, None], logit, peak)
        new_peak = tl.maximum(peak, logit)
        rescale, weight = tl.exp(peak - new_peak), tl.where(is_edge[:, None], tl.exp(logit - new_peak), 0.0)
        total = total * rescale + weight
        mixed = mixed * rescale[:, :, None] + weight[:, :, None] * message
        peak = new_peak
        step += 1

    total = tl.where(degree[:, None] > 0, total, 1.0)
    mixed /= total[:, :, None]
    own_term = own * tl.load(own_weights + rows, is_row, 0.0)[:, None, None]
    tl.store(output + places, mixed + own_term + tl.load(bias + channels, is_channel, 0.0), inside)
    tl.store(attended + places, mixed, inside)
    kept, is_kept = tile(rows, is_row, tl.arange(0, HEAD_LANES), _KEPT * HEAD_LANES)
    tl.store(softmax + kept + _SCORE * HEAD_LANES, as_target, is_kept)
    tl.store(softmax + kept + _PEAK * HEAD_LANES, peak, is_kept)
    tl.store(softmax + kept + _TOTAL * HEAD_LANES, total, is_kept)


@triton.jit
def _edge_gradient(
    as_source: tl.tensor,
    message: tl.tensor,
    target: tl.tensor,
    is_edge: tl.tensor,
    gradient_there: tl.tensor,
    attended_there: tl.tensor,
    softmax: tl.tensor,
    HEAD_LANES: tl.constexpr,
) -> tuple:
    """Each edge's weight in each head, and the gradient of its score."""
    kept, is_kept = tile(target, is_edge, tl.arange(0, HEAD_LANES), _KEPT * HEAD_LANES)
    score = as_source + tl.load(softmax + kept + _SCORE * HEAD_LANES, is_kept, 0.0)
    # The score is computed anew, and a rounding error in a huge one must not overflow.
    shifted = tl.minimum(_leaky_relu(score) - tl.load(softmax + kept + _PEAK * HEAD_LANES, is_kept, 0.0), 0.0)
    weight = tl.where(
        is_kept, tl.exp(shifted) / tl.load(softmax + kept + _TOTAL * HEAD_LANES, is_kept, 1.0), 0.0
    )
    of_logit = weight * tl.sum(gradient_there * (message - attended_there), 2)
    return weight, tl.where(score > 0, of_logit, _SLOPE * of_logit)


@triton.jit(do_not_specialize=["count"])
def _backward(
    gradient: tl.tensor,
    values: tl.tensor,
    attention: tl.tensor,
    own_weights: tl.tensor,
    attended: tl.tensor,
    softmax: tl.tensor,
    starts: tl.tensor,
    sources: tl.tensor,
    out_starts: tl.tensor,
    targets: tl.tensor,
    output: tl.tensor,
    sums: tl.tensor,
    count: tl.tensor,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    HEAD_LANES: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Each node goes over its incoming edges as a target, and then over its outgoing ones as a source.

    `sums` get this program's part of the gradients of the two attention vectors and the bias.
    """
    WIDTH: tl.constexpr = HEADS * DEPTH
    rows, is_row = own_rows(count, ROWS)
    channels, is_channel = _channels(HEADS, DEPTH, HEAD_LANES, LANES)
    places, inside = _by_heads(rows, is_row, channels, is_channel, WIDTH)
    own, own_gradient = tl.load(values + places, inside, 0.0), tl.load(gradient + places, inside, 0.0)
    own_attended = tl.load(attended + places, inside, 0.0)
    for_sources = tl.load(attention + channels, is_channel, 0.0)
    for_targets = tl.load(attention + WIDTH + channels, is_channel, 0.0)

    of_target_score = tl.zeros((ROWS, HEAD_LANES), tl.float32)
    first, degree, most = edge_runs(starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        source = tl.load(sources + first + step, is_edge, 0)
        there, is_there = _by_heads(source, is_edge, channels, is_channel, WIDTH)
        message = tl.load(values + there, is_there, 0.0)
        as_source = tl.sum(message * for_sources, 2)
        _, of_score = _edge_gradient(
            as_source, message, rows, is_edge, own_gradient, own_attended, softmax, HEAD_LANES
        )
        of_target_score += of_score
        step += 1

    as_source = tl.sum(own * for_sources, 2)
    of_source_score = tl.zeros((ROWS, HEAD_LANES), tl.float32)
    total = own_gradient * tl.load(own_weights + rows, is_row, 0.0)[:, None, None]
    first, degree, most = edge_runs(out_starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        target = tl.load(targets + first + step, is_edge, 0)
        there, is_there = _by_heads(target, is_edge, channels, is_channel, WIDTH)
        gradient_there = tl.load(gradient + there, is_there, 0.0)
        attended_there = tl.load(attended + there, is_there, 0.0)
        weight, of_score = _edge_gradient(
            as_source, own, target, is_edge, gradient_there, attended_there, softmax, HEAD_LANES
        )
        total += weight[:, :, None] * gradient_there
        of_source_score += of_score
        step += 1

    total += of_source_score[:, :, None] * for_sources + of_target_score[:, :, None] * for_targets
    tl.store(output + places, total, inside)
    own_sums = sums + tl.program_id(0).to(tl.int64) * (3 * WIDTH) + channels
    tl.store(own_sums, tl.sum(of_source_score[:, :, None] * own, 0, keep_dims=True), is_channel)
    tl.store(own_sums + WIDTH, tl.sum(of_target_score[:, :, None] * own, 0, keep_dims=True), is_channel)
    tl.store(own_sums + 2 * WIDTH, tl.sum(own_gradient, 0, keep_dims=True), is_channel)


class Attend(torch.autograd.Function):
    """`Ops.attend`."""

    @staticmethod
    def forward(
        context: Any,
        edges: Edges,
        values: torch.Tensor,
        attention: torch.Tensor,
        own: torch.Tensor,
        bias: torch.Tensor,
    ) -> torch.Tensor:
        values, attention = values.contiguous(), attention.contiguous()
        count, (_, heads, depth) = len(values), attention.shape
        head_lanes, lanes = triton.next_power_of_2(heads), triton.next_power_of_2(depth)
        programs, rows = by_rows(count, head_lanes * lanes)
        sizes = count, heads, depth, head_lanes, lanes, rows
        output, attended = torch.empty_like(values), torch.empty_like(values)
        softmax = values.new_empty(count, _KEPT.value, head_lanes)
        incoming = edges.incoming.starts, edges.source
        _forward[(programs,)](values, attention, own, bias, *incoming, output, attended, softmax, *sizes)
        context.save_for_backward(values, attention, own, attended, softmax)
        context.kept = (*incoming, edges.out_starts, edges.out_targets), programs, sizes
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (ends, programs, sizes), saved = context.kept, context.saved_tensors
        values, attention = saved[:2]
        output, sums = torch.empty_like(values), values.new_empty(programs, 3, values.shape[1])
        _backward[(programs,)](gradient.contiguous(), *saved, *ends, output, sums, *sizes)
        sums = total_of(sums)
        return None, output, sums[:2].view_as(attention), None, sums[2]
