"""Adds up the parts of a gradient that a kernel's programs have left. On so few rows, torch's sum is slow."""

import torch
import triton
import triton.language as tl

from supernorm.ops.triton.tiles import tile

_ROWS, _CHANNELS = tl.constexpr(512), tl.constexpr(8)


@triton.jit(do_not_specialize=["count"])
def _total(parts: tl.tensor, output: tl.tensor, count: tl.tensor, WIDTH: tl.constexpr) -> None:
    channels = tl.program_id(0) * _CHANNELS + tl.arange(0, _CHANNELS)
    sums = tl.zeros((_ROWS, _CHANNELS), tl.float32)
    start = 0
    while start < count:
        rows = start + tl.arange(0, _ROWS)
        places, inside = tile(rows, rows < count, channels, WIDTH)
        sums += tl.load(parts + places, inside, 0.0)
        start += _ROWS
    tl.store(output + channels, tl.sum(sums, 0), channels < WIDTH)


def total_of(parts: torch.Tensor) -> torch.Tensor:
    """`parts.sum(0)`, for a contiguous tensor."""
    output = parts.new_empty(parts.shape[1:])
    _total[(triton.cdiv(output.numel(), _CHANNELS.value),)](parts, output, len(parts), output.numel())
    return output
