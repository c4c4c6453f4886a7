"""Records work on a GPU as a CUDA graph, which the host then starts with one call in place of thousands."""

import gc
from collections.abc import Callable, Hashable
from typing import Any

import torch


class CudaGraphs:
    """One run's graphs. They share their memory, so a result holds only until the next call."""

    def __init__(self, device: torch.device) -> None:
        gc.collect()  # an earlier run's graphs may hold cuBLAS's workspace, and must go before ours use it
        self._pool = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        self._seen: set[Hashable] = set()
        self._recorded: dict[Hashable, tuple[torch.cuda.CUDAGraph, Any]] = {}

    def run(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """Does `work`, which for one `key` must always launch the same kernels on the same tensors.

        The first call is a plain one, which compiles the kernels and creates what is to last, such as Adam's
        moments. The second is recorded. Without a GPU all are plain.
        """
        if self._pool is None or key not in self._seen:
            self._seen.add(key)
            return work()
        if key not in self._recorded:
            self._recorded[key] = self._record(work)
        graph, result = self._recorded[key]
        graph.replay()
        return result

    def _record(self, work: Callable[[], Any]) -> tuple[torch.cuda.CUDAGraph, Any]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            return graph, work()
