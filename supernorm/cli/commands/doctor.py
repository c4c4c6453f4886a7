"""`supernorm doctor`: checks the installation and the GPU."""

import argparse
import importlib.util
import os

from supernorm.data.cache import cache_folder
from supernorm.errors import SuperNormError
from supernorm.prose import counted


def run(arguments: argparse.Namespace) -> int:
    try:
        import torch

        if importlib.util.find_spec("dgl"):
            importlib.import_module("dgl")
    except Exception as error:  # a mismatched DGL fails in many ways
        raise SuperNormError(
            f"torch or DGL does not import ({type(error).__name__}: {error}). "
            "docs/install.md lists the versions that work together."
        ) from error
    from supernorm.factors.compute import edge_factors
    from supernorm.graph.batch import GraphBatch
    from supernorm.graph.fields import FACTOR
    from supernorm.nn import SuperNorm
    from supernorm.ops.backends import choose
    from supernorm.runs import environment
    from supernorm.training.machine import resolve_device

    facts = environment.describe(torch.device("cpu"), "auto")
    versions = facts["versions"] | {"dgl": facts["versions"].get("dgl", "is not installed")}
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    print(f"CPU: {facts['hardware']}, {counted(facts['threads'], 'thread')}")
    print(
        f"Datasets: {os.environ.get('SUPERNORM_DATA') or 'SUPERNORM_DATA is not set'}; cache: {cache_folder()}"
    )
    device = resolve_device(arguments.device)
    print(
        f"GPU: {'none in use' if device.type == 'cpu' else environment.describe(device, 'auto')['hardware']}"
    )
    print(f"Backend: {choose('auto', device).name}")

    source, target = torch.randint(50, (2, 300)).numpy()
    graph, features = (
        GraphBatch.of([50], None, {FACTOR: edge_factors(source, target, 50)}),
        torch.randn(50, 16),
    )
    layer = SuperNorm(16, calibration_std=0.1)
    expected = layer.double()(graph, features.double()).float()
    if not torch.allclose(layer.float().to(device)(graph, features.to(device)).cpu(), expected, atol=1e-3):
        raise SuperNormError(f"SuperNorm gives wrong values on {device}. Reinstall as docs/install.md says.")
    print(f"SuperNorm on {device} agrees with float64 on the CPU.")
    return 0
