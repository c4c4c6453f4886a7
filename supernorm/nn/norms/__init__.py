"""The ten norms. Each is called as `norm(graph, features)` and maps (N, C) to (N, C)."""

from collections.abc import Callable

from torch import nn

from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.nn.norms.exprenorm import ExpreNorm
from supernorm.nn.norms.graphnorm import GraphNorm
from supernorm.nn.norms.groupnorm import GroupNorm
from supernorm.nn.norms.meannorm import MeanNorm
from supernorm.nn.norms.nodenorm import NodeNorm
from supernorm.nn.norms.nonorm import NoNorm
from supernorm.nn.norms.pairnorm import PairNorm
from supernorm.nn.norms.supernorm import SuperNorm
from supernorm.nn.norms.unitynorm import UnityNorm
from supernorm.settings import NormSettings


def build_norm(settings: NormSettings, width: int, backend: str = "auto") -> nn.Module:
    options = settings.options()
    builders: dict[str, Callable[[], nn.Module]] = {
        "none": NoNorm,
        "batchnorm": lambda: BatchNorm(width),
        "graphnorm": lambda: GraphNorm(width, **options),
        "exprenorm": lambda: ExpreNorm(width),
        "unitynorm": lambda: UnityNorm(width, backend),
        "pairnorm": lambda: PairNorm(**options),
        "nodenorm": lambda: NodeNorm(width, **options),
        "meannorm": MeanNorm,
        "groupnorm": lambda: GroupNorm(width, **options),
        "supernorm": lambda: SuperNorm(width, backend=backend, **options),
    }
    return builders[settings.name]()
