"""Weighted sums over a node's incoming edges, prepared once per batch."""

import functools
from dataclasses import dataclass

import dgl
import torch

from supernorm.factors.memo import per_graph
from supernorm.nn.kernels.dispatch import array, fuses
from supernorm.nn.kernels.sparse import SparseMatrix


@per_graph()
def edge_ends(graph: dgl.DGLGraph) -> tuple[torch.Tensor, torch.Tensor]:
    return graph.edges()


@per_graph()
def in_degrees(graph: dgl.DGLGraph) -> torch.Tensor:
    """Each node's number of incoming edges, int64 (N,)."""
    target = edge_ends(graph)[1].long()
    return target.new_zeros(graph.num_dst_nodes()).scatter_add_(0, target, torch.ones_like(target))


def sum_neighbours(
    graph: dgl.DGLGraph, features: torch.Tensor, weights: torch.Tensor | None = None
) -> torch.Tensor:
    """Σ_u weights_uv · features_u through DGL; 0 for a node without incoming edges."""
    if graph.num_edges() == 0:
        return features * 0
    if weights is None:
        return dgl.ops.copy_u_sum(graph, features)
    return dgl.ops.u_mul_e_sum(graph, features, weights[..., None])


@dataclass(frozen=True, eq=False)
class Propagation:
    """z_v = Σ_u edge_uv · x_u + own_v · x_v + bias_scale_v · bias. None stands for weights of 1."""

    ends: tuple[torch.Tensor, torch.Tensor]
    edge: torch.Tensor | None
    own: torch.Tensor
    bias_scale: torch.Tensor | None = None

    @functools.cached_property
    def _matrix(self) -> SparseMatrix:
        source, target = self.ends
        edge = self.own.new_ones(len(source)) if self.edge is None else self.edge
        return SparseMatrix(array(target), array(source), array(edge), (len(self.own),) * 2, array(self.own))

    def __call__(
        self, graph: dgl.DGLGraph, features: torch.Tensor, bias: torch.Tensor, backend: str
    ) -> torch.Tensor:
        if fuses(features, backend):
            return self._matrix.times(features, bias, self.bias_scale)
        output = torch.addcmul(sum_neighbours(graph, features, self.edge), self.own[:, None], features)
        return output + bias if self.bias_scale is None else torch.addr(output, self.bias_scale, bias)
