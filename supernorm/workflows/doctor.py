"""`doctor`: checks the installation and the GPU."""

import importlib.util
import os
from collections.abc import Iterator

from supernorm.data.cache import cache_folder
from supernorm.errors import SuperNormError
from supernorm.prose import counted


def findings(device_name: str) -> Iterator[str]:
    """A line for each check that passes. The first that fails raises a `SuperNormError`."""
    try:
        import torch

        if importlib.util.find_spec("dgl"):
            importlib.import_module("dgl")
    except Exception as error:  # a mismatched DGL fails in many ways
        raise SuperNormError(
            f"torch or DGL does not import ({type(error).__name__}: {error}). "
            "docs/install.md lists the versions that work together."
        ) from error
    from supernorm.ops.backends import choose
    from supernorm.runs import environment
    from supernorm.training.agreement import check_agreement
    from supernorm.training.machine import resolve_device
    from supernorm.training.trainers import triton_serves

    facts = environment.describe(torch.device("cpu"), "auto")
    versions = facts["versions"] | {"dgl": facts["versions"].get("dgl", "is not installed")}
    yield ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"CPU: {facts['processor']}, {counted(facts['threads'], 'thread')}"
    yield (
        f"Datasets: {os.environ.get('SUPERNORM_DATA') or 'SUPERNORM_DATA is not set'}; cache: {cache_folder()}"
    )
    device = resolve_device(device_name)
    yield (
        f"GPU: {'none in use' if device.type == 'cpu' else environment.describe(device, 'auto')['hardware']}"
    )
    for_batches = ", and triton for training on batches of graphs" if triton_serves(device) else ""
    yield f"Backend: {choose('auto', device).name}{for_batches}"
    check_agreement(device)
    yield f"A GAT with SuperNorm on {device} agrees with float64 on the CPU, forward and backward."
