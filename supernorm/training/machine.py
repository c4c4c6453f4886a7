"""The device, threads and floating-point mode that a run uses."""

import contextlib
import ctypes
import functools
import logging
import platform
import re
from collections.abc import Iterator

import dgl
import threadpoolctl
import torch

from supernorm.compiled import on_every_thread
from supernorm.errors import InputError

log = logging.getLogger(__name__)
_INSTALL = "docs/install.md gives the commands; device=cpu runs without a GPU."


def resolve_device(name: str, slot: int = 0) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`. Without an N, job number `slot` picks the GPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"Unknown device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = (
            "sees no GPU: check the driver with nvidia-smi" if torch.version.cuda else "is a CPU-only build"
        )
        raise InputError(f"device={name} needs CUDA, but torch {torch.__version__} {cause}. {_INSTALL}")
    count = torch.cuda.device_count()
    index = int(name[5:]) if ":" in name else slot % count
    if index >= count:
        raise InputError(f"device={name} does not exist. Choose from cuda:0 to cuda:{count - 1}.")
    device = torch.device("cuda", index)
    try:
        dgl.graph(([0], [1])).to(device).in_degrees()
    except dgl.DGLError as error:
        problem = f"torch sees a GPU, but DGL {dgl.__version__} cannot use it. Install a CUDA build of DGL:"
        if name != "auto":
            raise InputError(f"{problem} {_INSTALL}") from error
        log.warning("Running on the CPU. %s %s", problem, _INSTALL)
        return torch.device("cpu")
    return device


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from returning each large tensor to the system, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()


def _flush_denormals(flush: bool) -> None:
    """The mode is per thread. LLVM's OpenMP undoes a change made inside a team, but hands on the caller's."""
    torch.set_flush_denormal(flush)
    on_every_thread(lambda: torch.set_flush_denormal(flush))


@contextlib.contextmanager
def tuned(device: torch.device, threads: int) -> Iterator[None]:
    """Holds torch, DGL and the kernels to `threads`, and NumPy's BLAS to one. Flushes denormals to zero.

    Deep networks' vanishing gradients become denormal, which a CPU handles many times slower.
    """
    keep_freed_memory()
    before = torch.get_num_threads()
    on_device = torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext()
    with _thread_pools().limit(limits={"blas": 1, "openmp": threads}), on_device:
        torch.set_num_threads(threads)
        _flush_denormals(True)
        try:
            yield
        finally:
            _flush_denormals(False)
            torch.set_num_threads(before)
