"""SuperNorm, the baseline norms, the convolutions and the networks built from them."""

from supernorm.nn.conversion import convert
from supernorm.nn.heterogeneous import HeteroSuperNorm
from supernorm.nn.norms.supernorm import SuperNorm
from supernorm.nn.scope import on_graph

__all__ = ["HeteroSuperNorm", "SuperNorm", "convert", "on_graph"]
