"""GraphSage (Hamilton et al., 2017) with the `gcn` aggregator, as in SuperNorm's released code."""

import math

import dgl
import torch
from torch import nn

from supernorm.factors.memo import per_graph
from supernorm.nn.convolutions.base import Convolution, Features, edge_weights
from supernorm.nn.propagation import Propagation, edge_ends, in_degrees


class GraphSage(Convolution):
    """z_v = W (Σ_u w_uv · x_u + x_v) / (d_v + 1) + b, plus W x_v / (d_v + 1) with `self_term`.

    w is the edge field `weight` if the graph has one and `weighted` is set, else 1.
    """

    def __init__(
        self, inputs: int, width: int, self_term: bool = True, weighted: bool = True, backend: str = "auto"
    ) -> None:
        super().__init__(inputs, width, backend)
        self.self_term = self_term
        self.weighted = weighted
        nn.init.xavier_uniform_(self.linear.weight, gain=math.sqrt(2))
        nn.init.zeros_(self.linear.bias)

    def forward(self, graph: dgl.DGLGraph, features: Features) -> torch.Tensor:
        projected, bias = self.project(features)
        propagate = _propagation(graph, self.self_term, self.weighted, projected.dtype)
        return propagate(graph, projected, bias, self.backend)


@per_graph(edge_weights)
def _propagation(graph: dgl.DGLGraph, self_term: bool, weighted: bool, dtype: torch.dtype) -> Propagation:
    ends = edge_ends(graph)
    share = 1 / (in_degrees(graph).to(dtype) + 1)
    edge = share.index_select(0, ends[1])
    if weighted and (weights := edge_weights(graph)[0]) is not None:
        edge *= weights.reshape(-1)
    return Propagation(ends, edge, share * (1 + self_term))
