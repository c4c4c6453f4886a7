"""GIN (Xu et al., 2019), and the two variants of it that count cliques."""

import dgl
import numpy as np
import torch
from torch import nn

from supernorm.factors.memo import per_graph
from supernorm.nn.convolutions.base import Convolution, Features
from supernorm.nn.kernels.dispatch import array, fuses
from supernorm.nn.kernels.sparse import SparseMatrix
from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.nn.propagation import Propagation, edge_ends, in_degrees

CLIQUE_CODES = "clique_codes"
OVERLAP = "overlap"


class GIN(Convolution):
    """z_v = Linear(ReLU(BatchNorm(Linear(x_v + Σ_u x_u)))). The inner norm is always BatchNorm."""

    def __init__(self, inputs: int, width: int, backend: str = "auto") -> None:
        super().__init__(inputs, width, backend)
        self.inner_norm = BatchNorm(width)
        self.output = nn.Linear(width, width)

    def aggregate(self, graph: dgl.DGLGraph, projected: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return _plain_sum(graph, projected.dtype)(graph, projected, bias, self.backend)

    def forward(self, graph: dgl.DGLGraph, features: Features) -> torch.Tensor:
        return self.output(self.inner_norm(graph, self.aggregate(graph, *self.project(features))).relu_())


class GSN(GIN):
    """GSN's first layer (Bouritsas et al., 2022): GIN on [x_v ‖ c_self] + Σ_u [x_u ‖ c_uv].

    The sum of the `codes` clique codes c depends on the graph alone; it is the node field `clique_codes`.
    """

    def __init__(self, inputs: int, width: int, codes: int, backend: str = "auto") -> None:
        super().__init__(inputs, width, backend)
        self.code_linear = nn.Linear(codes, width, bias=False)
        bound = (inputs + codes) ** -0.5  # torch's default for the two halves as one matrix
        for parameter in (self.linear.weight, self.linear.bias, self.code_linear.weight):
            nn.init.uniform_(parameter, -bound, bound)

    def aggregate(self, graph: dgl.DGLGraph, projected: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        if fuses(projected, self.backend):
            term = _sparse_codes(graph).times(self.code_linear.weight.t())
        else:
            term = self.code_linear(graph.ndata[CLIQUE_CODES].to(projected.dtype))
        return super().aggregate(graph, projected, bias) + term


class GraphSNN(GIN):
    """GraphSNN (Wijesinghe and Wang, 2022): GIN's MLP on γ (1 + d_v) x_v + Σ_u (Ã_vu + 1) x_u.

    Ã is the edge field `overlap`, and the scalar γ starts at 0.1.
    """

    def __init__(self, inputs: int, width: int, backend: str = "auto") -> None:
        super().__init__(inputs, width, backend)
        self.own_weight = nn.Parameter(torch.tensor(0.1))

    def aggregate(self, graph: dgl.DGLGraph, projected: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        neighbours = _overlap_sum(graph, projected.dtype)(graph, projected, bias, self.backend)
        return torch.addcmul(neighbours, self.own_weight * (in_degrees(graph)[:, None] + 1), projected)


@per_graph(lambda graph: (graph.ndata[CLIQUE_CODES],))
def _sparse_codes(graph: dgl.DGLGraph) -> SparseMatrix:
    """A node has a handful of the hundreds of codes."""
    codes = array(graph.ndata[CLIQUE_CODES].float())
    rows, columns = np.divmod(np.flatnonzero(codes != 0), codes.shape[1])
    return SparseMatrix(rows, columns, codes[rows, columns], (len(codes), codes.shape[1]))


@per_graph()
def _plain_sum(graph: dgl.DGLGraph, dtype: torch.dtype) -> Propagation:
    return Propagation(
        edge_ends(graph), None, torch.ones(graph.num_nodes(), dtype=dtype, device=graph.device)
    )


@per_graph(lambda graph: (graph.edata[OVERLAP],))
def _overlap_sum(graph: dgl.DGLGraph, dtype: torch.dtype) -> Propagation:
    edge = graph.edata[OVERLAP].to(dtype) + 1
    return Propagation(edge_ends(graph), edge, edge.new_zeros(graph.num_nodes()))
