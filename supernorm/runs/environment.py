"""The software and hardware that a record was made with."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

import dgl
import numba
import numpy
import torch

import supernorm


@functools.cache
def _commit() -> str:
    root = Path(supernorm.__file__).parents[1]
    if (root / ".git").exists():
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                command, capture_output=True, text=True, check=True, timeout=20
            ).stdout.strip()
    with contextlib.suppress(importlib.metadata.PackageNotFoundError, KeyError):
        origin = importlib.metadata.distribution("supernorm").read_text("direct_url.json")
        return json.loads(origin or "{}")["vcs_info"]["commit_id"][:12]
    return "unknown"


@functools.cache
def _processor() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text()):
            return match[1].strip()
    return platform.processor() or platform.machine()


def describe(device: torch.device, backend: str) -> dict[str, Any]:
    versions = {module.__name__: str(module.__version__) for module in (supernorm, torch, dgl, numba, numpy)}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "commit": _commit(),
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else _processor(),
        "device": device.type,
        "threads": torch.get_num_threads(),
        "backend": backend,
    }
