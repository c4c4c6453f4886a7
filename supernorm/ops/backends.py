"""Which backend serves a device and dtype. Each is loaded on first use."""

import functools
import importlib.util
import os
import warnings

import torch

from supernorm.compiled import warn_of_fallback
from supernorm.errors import InputError, missing_dgl, unknown
from supernorm.graph.memo import is_tracing
from supernorm.ops.torch import Ops

BACKENDS = ("auto", "dgl", "torch", "fused", "triton")
_TORCH = Ops()


def checked_backend(name: str) -> str:
    if name not in BACKENDS:
        raise unknown("backend", name, BACKENDS)
    return name


@functools.cache
def _fused() -> Ops:
    try:
        from supernorm.ops.fused import load

        return load()
    except Exception as error:  # a Numba that does not suit NumPy or LLVM fails in many ways
        warn_of_fallback(error)
        return _TORCH


def _dgl(device: torch.device) -> Ops:
    if importlib.util.find_spec("dgl") is None:
        raise missing_dgl("backend=dgl")
    try:
        from supernorm.ops.dgl import load
    except Exception as error:  # a DGL that does not suit torch or CUDA fails in many ways
        raise InputError(
            f"backend=dgl needs DGL, which is installed but does not import ({type(error).__name__}: {error}). "
            "Leave backend at auto, or install a version that docs/install.md lists."
        ) from error
    return load(device)


def _triton(device: torch.device, dtype: torch.dtype) -> Ops:
    is_interpreted = device.type == "cpu" and os.environ.get("TRITON_INTERPRET") == "1"
    if dtype != torch.float32 or not (device.type == "cuda" or is_interpreted):
        raise InputError(
            f"backend='triton' needs float32 on a CUDA GPU, got {dtype} on {device}. Use backend='auto'."
        )
    try:
        from supernorm.ops.triton import load

        return load(device)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:  # a Triton without a compiler, or for another card, fails in many ways
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        raise InputError(
            f"Triton cannot run its kernels on {device} ({cause}). It comes with torch on Linux, and needs a C "
            "compiler and Python's headers (build-essential and python3-dev on Debian and Ubuntu)."
        ) from error


@functools.cache
def choose(name: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Ops:
    """The named backend, or an `InputError` that says why it cannot serve. `auto` always finds one."""
    fuses = device.type == "cpu" and dtype == torch.float32
    if checked_backend(name) == "fused" and not fuses:
        raise InputError(
            f"backend='fused' needs float32 on the CPU, got {dtype} on {device}. Use backend='auto'."
        )
    if fuses and name in ("auto", "fused"):
        return _fused()
    if name == "triton":
        return _triton(device, dtype)
    if name == "dgl" or (name == "auto" and device.type == "cuda"):
        try:
            return _dgl(device)
        except InputError:
            if name == "dgl":
                raise
    return _TORCH


@functools.cache
def _for_layers(name: str, device: torch.device, dtype: torch.dtype) -> Ops:
    try:
        return choose(name, device, dtype)
    except InputError as error:
        if name != "dgl":
            raise
        warnings.warn(f"{error} The layers use backend='torch' here.", RuntimeWarning, stacklevel=2)
        return _TORCH


def serving(name: str, like: torch.Tensor) -> Ops:
    """For a layer, which may have been moved since it was built. Only `torch` can be compiled."""
    return _TORCH if is_tracing() else _for_layers(name, like.device, like.dtype)
