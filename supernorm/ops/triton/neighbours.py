"""The weighted sum over each node and its neighbours, plus a bias: one kernel each way."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

from supernorm.graph.structure import Matrix
from supernorm.ops.triton.tiles import by_rows, edge_runs, own_rows, tile
from supernorm.ops.triton.totals import total_of


@triton.jit(do_not_specialize=["count"])
def _sum_neighbours(
    values: tl.tensor,
    starts: tl.tensor,
    neighbours: tl.tensor,
    edge_weights: tl.tensor,
    own_weights: tl.tensor,
    bias: tl.tensor,
    bias_scale: tl.tensor,
    output: tl.tensor,
    bias_sums: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Adds the `bias` or, where `values` are gradients, leaves this program's part of the bias's in `bias_sums`."""
    rows, is_row = own_rows(count, ROWS)
    channels = tl.arange(0, LANES)
    places, inside = tile(rows, is_row, channels, WIDTH)
    own = tl.load(values + places, inside, 0.0)
    total = own * tl.load(own_weights + rows, is_row, 0.0)[:, None]

    first, degree, most = edge_runs(starts, rows, is_row)
    step = 0
    while step < most:
        is_edge = step < degree
        there, is_there = tile(tl.load(neighbours + first + step, is_edge, 0), is_edge, channels, WIDTH)
        message = tl.load(values + there, is_there, 0.0)
        if edge_weights is not None:
            message *= tl.load(edge_weights + first + step, is_edge, 0.0)[:, None]
        total += message
        step += 1

    scale = tl.full((ROWS, 1), 1.0, tl.float32)
    if bias_scale is not None:
        scale = tl.load(bias_scale + rows, is_row, 0.0)[:, None]
    if bias is not None:
        total += scale * tl.load(bias + channels, channels < WIDTH, 0.0)[None, :]
    else:
        tl.store(bias_sums + tl.program_id(0) * WIDTH + channels, tl.sum(scale * own, 0), channels < WIDTH)
    tl.store(output + places, total, inside)


class SumNeighbours(torch.autograd.Function):
    """`Ops.sum_neighbours`, for a matrix that has a diagonal."""

    @staticmethod
    def forward(
        context: Any,
        matrix: Matrix,
        values: torch.Tensor,
        bias: torch.Tensor,
        bias_scale: torch.Tensor | None,
    ) -> torch.Tensor:
        values, edges = values.contiguous(), matrix.edges
        count, width = values.shape
        lanes = triton.next_power_of_2(width)
        programs, rows = by_rows(count, lanes)
        output = torch.empty_like(values)
        incoming, sizes = (edges.incoming.starts, edges.source, matrix.values), (count, width, lanes, rows)
        _sum_neighbours[(programs,)](values, *incoming, matrix.own, bias, bias_scale, output, None, *sizes)
        context.kept = matrix, bias_scale, programs, sizes
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        matrix, bias_scale, programs, sizes = context.kept
        gradient = gradient.contiguous()
        output, bias_sums = torch.empty_like(gradient), gradient.new_empty(programs, gradient.shape[1])
        outgoing = matrix.edges.out_starts, matrix.edges.out_targets, matrix.out_values
        _sum_neighbours[(programs,)](
            gradient, *outgoing, matrix.own, None, bias_scale, output, bias_sums, *sizes
        )
        return None, output, total_of(bias_sums), None
