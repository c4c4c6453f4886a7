"""SuperNorm (Chen et al., KDD 2023) for DGL, and the suite that reproduces the paper."""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["AddSubgraphFactors", "SuperNorm", "subgraph_factors"]

# Without it, DGL's first import writes a configuration file into the home folder.
os.environ.setdefault("DGLBACKEND", "pytorch")

if TYPE_CHECKING:
    from supernorm.factors import AddSubgraphFactors, subgraph_factors
    from supernorm.nn import SuperNorm


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that planning and reporting start without torch.
    if name not in __all__:
        raise AttributeError(f"module 'supernorm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"supernorm.{'nn' if name == 'SuperNorm' else 'factors'}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
