"""A fixed sparse matrix times dense features."""

import functools
from typing import Any

import numpy as np
import torch

from supernorm.compiled import kernel
from supernorm.nn.kernels.dispatch import array, new_rows
from supernorm.nn.kernels.fours import add_products, add_scaled, load_four, splat_four, store_four
from supernorm.nn.kernels.lanes import LANES
from supernorm.nn.kernels.team import Team, share_kernel, team_for, threaded

Array = np.ndarray
_NO_TERM = np.empty(0, np.float32)


@kernel()
def group_by(keys: Array, count: int) -> tuple[Array, Array]:
    """A stable counting sort: where each key's entries start, and the entries in that order."""
    starts = np.zeros(count + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    order = np.empty(len(keys), np.int64)
    for entry in range(len(keys)):
        order[starts[keys[entry] + 1]] = entry
        starts[keys[entry] + 1] += 1
    return starts[:-1], order


@kernel()
def _compress(keys: Array, count: int, others: Array, values: Array) -> tuple[Array, Array, Array]:
    starts, order = group_by(keys, count)
    return starts, others[order], values[order]


@share_kernel(fastmath={"contract"})
def _multiply(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    values: Array,
    diagonal: Array,
    bias_scale: Array,
    bias: Array,
    dense: Array,
    output: Array,
) -> None:
    width = dense.shape[1]
    blocked = width - width % (4 * LANES)
    for row in range(start, stop):
        scale = bias_scale[row] if len(bias_scale) else np.float32(1)
        for j in range(0, blocked, 4 * LANES):
            sums = add_products(splat_four(0), splat_four(scale), load_four(bias, 0, j, LANES))
            if len(diagonal):
                sums = add_products(sums, splat_four(diagonal[row]), load_four(dense, row, j, LANES))
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                other = load_four(dense, columns[entry], j, LANES)
                sums = add_products(sums, splat_four(values[entry]), other)
            store_four(output, row, j, LANES, sums)
        if blocked < width:
            rest = output[row, blocked:]
            rest[:] = 0
            add_scaled(rest, scale, bias[0, blocked:])
            if len(diagonal):
                add_scaled(rest, diagonal[row], dense[row, blocked:])
            for entry in range(starts[row], starts[row + 1]):
                add_scaled(rest, values[entry], dense[columns[entry], blocked:])


_multiply_in_team = threaded(_multiply)


@kernel()
def _product(team: Team, rows: int, *arguments: Array) -> None:
    _multiply_in_team(team, rows, arguments)


class SparseMatrix:
    """A float32 matrix given by its entries (repeats add up) and, if it is square, a `diagonal` on top."""

    def __init__(
        self, rows: Array, columns: Array, values: Array, shape: tuple[int, int], diagonal: Array = _NO_TERM
    ) -> None:
        self.shape = shape
        self._entries = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), values
        self._diagonal = diagonal

    def _compressed(self, axis: int) -> tuple[Array, Array, Array]:
        return _compress(self._entries[axis], self.shape[axis], self._entries[1 - axis], self._entries[2])

    @functools.cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        return self._compressed(0)

    @functools.cached_property
    def _by_column(self) -> tuple[Array, Array, Array]:
        return self._compressed(1)

    def times(
        self, dense: torch.Tensor, bias: torch.Tensor | None = None, bias_scale: torch.Tensor | None = None
    ) -> torch.Tensor:
        """`self @ dense + bias_scale[:, None] * bias`, differentiable in `dense` and `bias`."""
        if len(dense) != self.shape[1]:
            raise ValueError(f"Expected {self.shape[1]} rows of features, got {len(dense)}.")
        return _Product.apply(self, False, dense, bias, bias_scale)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        matrix: SparseMatrix,
        transposed: bool,
        dense: torch.Tensor,
        bias: torch.Tensor | None,
        bias_scale: torch.Tensor | None,
    ) -> torch.Tensor:
        context.kept = matrix, transposed, bias_scale
        rows, width = matrix.shape[transposed], dense.shape[1]
        starts, columns, values = matrix._by_column if transposed else matrix._by_row
        output = new_rows(rows, width)
        _product(
            *(team_for((rows + len(values) // 4) * width), rows, starts, columns, values, matrix._diagonal),
            _NO_TERM if bias_scale is None else array(bias_scale),
            np.zeros((1, width), np.float32) if bias is None else array(bias)[None],
            *(array(dense), output.numpy()),
        )
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        matrix, transposed, bias_scale = context.kept
        dense_gradient = bias_gradient = None
        if context.needs_input_grad[2]:
            dense_gradient = _Product.apply(matrix, not transposed, gradient, None, None)
        if context.needs_input_grad[3]:
            bias_gradient = gradient.sum(0) if bias_scale is None else bias_scale @ gradient
        return None, None, dense_gradient, bias_gradient, None
