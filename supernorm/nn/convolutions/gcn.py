"""GCN (Kipf and Welling, 2017), in the form of SuperNorm's released code."""

import dgl
import torch
from torch import nn

from supernorm.factors.memo import per_graph
from supernorm.nn.convolutions.base import Convolution, Features, edge_weights
from supernorm.nn.propagation import Propagation, edge_ends, in_degrees


class GCN(Convolution):
    """z_v = Σ_u w_uv · W x_u / sqrt(d_u d_v) + b, plus (W x_v + b) / (d_v + 1) with `self_term`.

    w is the edge field `weight`, or 1. Degrees count edges, and are at least 1 under the root.
    """

    def __init__(self, inputs: int, width: int, self_term: bool = True, backend: str = "auto") -> None:
        super().__init__(inputs, width, backend)
        self.self_term = self_term
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, graph: dgl.DGLGraph, features: Features) -> torch.Tensor:
        projected, bias = self.project(features)
        return _propagation(graph, self.self_term, projected.dtype)(graph, projected, bias, self.backend)


@per_graph(edge_weights)
def _propagation(graph: dgl.DGLGraph, self_term: bool, dtype: torch.dtype) -> Propagation:
    source, target = ends = edge_ends(graph)
    degrees = in_degrees(graph).to(dtype)
    scale = degrees.clamp(min=1).rsqrt()
    edge = scale.index_select(0, source) * scale.index_select(0, target)
    if (weights := edge_weights(graph)[0]) is not None:
        edge *= weights.reshape(-1)
    own = self_term / (degrees + 1)
    return Propagation(ends, edge, own, own + 1)
