"""ReLU and dropout in one kernel each way. The output doubles as the mask."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch.autograd.function import once_differentiable

_BLOCK = tl.constexpr(512)
_DRAWS = tl.constexpr(4)  # Philox gives so many numbers at once, so a program takes as many blocks


@triton.jit(do_not_specialize=["rows"])
def _forward(
    values: tl.tensor,
    seed: tl.tensor,
    rate: tl.tensor,
    output: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    program, lanes = tl.program_id(0), tl.arange(0, _BLOCK)
    chances = tl.rand4x(tl.load(seed), program * _BLOCK + lanes)
    for draw in tl.static_range(_DRAWS):
        places = (program.to(tl.int64) * _DRAWS + draw) * _BLOCK + lanes
        inside = places < rows.to(tl.int64) * WIDTH
        value = tl.load(values + places, inside, 0.0)
        scale = tl.where(chances[draw] < rate, 0.0, 1 / (1 - rate))
        tl.store(output + places, tl.where(value < 0, 0.0, value) * scale, inside)  # NaN stays NaN


@triton.jit(do_not_specialize=["rows"])
def _backward(
    gradient: tl.tensor,
    kept: tl.tensor,
    rate: tl.tensor,
    output: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    places = tl.program_id(0).to(tl.int64) * (_DRAWS * _BLOCK) + tl.arange(0, _DRAWS * _BLOCK)
    inside = places < rows.to(tl.int64) * WIDTH
    scaled = tl.load(gradient + places, inside, 0.0) * (1 / (1 - rate))
    tl.store(output + places, tl.where(tl.load(kept + places, inside, 0.0) > 0, scaled, 0.0), inside)


def _grid(values: torch.Tensor) -> tuple[int]:
    return (triton.cdiv(values.numel(), _DRAWS.value * _BLOCK.value),)


class ReluDropout(torch.autograd.Function):
    """For a table, and a `rate` below 1. The seed is drawn on the device, so that a replay draws another."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, rate: float) -> torch.Tensor:
        values, seed = values.contiguous(), torch.randint(2**62, (), device=values.device)
        output = torch.empty_like(values)
        _forward[_grid(values)](values, seed, rate, output, *values.shape)
        context.save_for_backward(output)
        context.rate = rate
        return output

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        (kept,) = context.saved_tensors
        output = torch.empty_like(kept)
        _backward[_grid(kept)](gradient.contiguous(), kept, context.rate, output, *kept.shape)
        return output, None
