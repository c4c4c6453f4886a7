"""Chooses between a CPU kernel and its twin, and hands tensors to kernels."""

import numpy as np
import torch

from supernorm.errors import InputError, unknown

BACKENDS = ("auto", "dgl", "fused")


def checked_backend(backend: str) -> str:
    if backend not in BACKENDS:
        raise unknown("backend", backend, BACKENDS)
    return backend


def fuses(features: torch.Tensor, backend: str = "auto") -> bool:
    """Whether `features` go to a kernel."""
    possible = features.dtype == torch.float32 and features.is_cpu
    if backend == "fused" and not possible:
        raise InputError(
            f"backend='fused' needs float32 on the CPU, got {features.dtype} on {features.device}. "
            "Use backend='auto'."
        )
    return possible and backend != "dgl"


def array(tensor: torch.Tensor) -> np.ndarray:
    """The tensor's values as a contiguous array, shared where possible."""
    return tensor.contiguous().numpy(force=True)


def new_rows(rows: int, width: int) -> torch.Tensor:
    return torch.empty((rows, width), dtype=torch.float32, device="cpu")
