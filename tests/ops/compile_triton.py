"""Compiles the kernels of three networks for an H100, without one, and prints their names. Nothing is launched."""

import types

import torch
import triton
from triton.backends.compiler import GPUTarget

from supernorm.ops import backends
from supernorm.ops.triton import TritonOps
from tests.specs import tiny, trainer_for

compile_or_launch = triton.JITFunction.run


def compile_only(kernel, *arguments, grid, warmup):
    assert compile_or_launch(kernel, *arguments, grid=grid, warmup=True).asm["cubin"]
    print(f"{kernel.fn.__module__}.{kernel.fn.__name__}")


triton.JITFunction.run = compile_only
triton.runtime.driver.set_active(
    types.SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_active_torch_device=lambda: torch.device("cpu"),
    )
)
backends._triton = lambda *_: TritonOps()
for pair in (("gcn", "supernorm"), ("gat", "unitynorm"), ("gin", "graphnorm")):
    trainer_for(tiny("zinc", *pair, model__layers=1, model__dropout=0.5), backend="triton").train_epoch(
        0, 0.0, 1
    )
