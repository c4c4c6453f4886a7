"""The four convolutions of DeepAUC and PAS. Each is called as `convolution(graph, nodes, bonds)`."""

import dgl
import torch
from torch import nn
from torch.nn import functional

from supernorm.nn.propagation import edge_ends, in_degrees


def _sources(graph: dgl.DGLGraph, nodes: torch.Tensor) -> torch.Tensor:
    return nodes.index_select(0, edge_ends(graph)[0])


def _targets(graph: dgl.DGLGraph, nodes: torch.Tensor) -> torch.Tensor:
    return nodes.index_select(0, edge_ends(graph)[1])


def _incoming_sum(graph: dgl.DGLGraph, edges: torch.Tensor) -> torch.Tensor:
    return edges.new_zeros(graph.num_nodes(), *edges.shape[1:]).index_add_(0, edge_ends(graph)[1], edges)


def _softmax_parts(graph: dgl.DGLGraph, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The softmax over each node's incoming edges, as numerators (E, C) and denominators (N, C)."""
    owners = edge_ends(graph)[1].long()[:, None].expand_as(logits)
    largest = logits.new_full((graph.num_nodes(), logits.shape[1]), -torch.inf)
    largest.scatter_reduce_(0, owners, logits.detach(), "amax")
    numerators = (logits - _targets(graph, largest)).exp_()
    return numerators, _incoming_sum(graph, numerators).add_((in_degrees(graph) == 0)[:, None])


class GEN(nn.Module):
    """z_v = Linear(x_v + Σ_u softmax_u(t m_uv) ⊙ m_uv), with m_uv = ReLU(x_u + e_uv) + 1e-7 (Li et al., 2020)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.temperature = nn.Parameter(torch.ones(()))

    def forward(self, graph: dgl.DGLGraph, nodes: torch.Tensor, bonds: torch.Tensor) -> torch.Tensor:
        messages = _sources(graph, nodes).add_(bonds).relu_() + 1e-7
        weights, totals = _softmax_parts(graph, messages * self.temperature)
        return self.linear(nodes + _incoming_sum(graph, weights * messages) / totals)


class MF(nn.Module):
    """z_v = W_k Σ_u (x_u + e_uv) + b_k + U_k x_v, with k = min(d_v, 10) (Duvenaud et al., 2015)."""

    def __init__(self, width: int, largest_degree: int = 10) -> None:
        super().__init__()
        self.neighbours = nn.ModuleList(nn.Linear(width, width) for _ in range(largest_degree + 1))
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(largest_degree + 1))

    def forward(self, graph: dgl.DGLGraph, nodes: torch.Tensor, bonds: torch.Tensor) -> torch.Tensor:
        degrees = in_degrees(graph).clamp(max=len(self.own) - 1)
        order, counts = degrees.argsort(stable=True), degrees.bincount(minlength=len(self.own)).tolist()
        summed = _incoming_sum(graph, _sources(graph, nodes).add_(bonds))
        groups = (rows.index_select(0, order).split(counts) for rows in (summed, nodes))
        parts = [w(s) + u(x) for w, u, s, x in zip(self.neighbours, self.own, *groups, strict=True)]
        return torch.cat(parts).index_select(0, order.argsort())


class GAT(nn.Module):
    """z_v = Σ_u α_uv W x_u + b. Per head, α is the softmax of LeakyReLU(a·W x_u + a'·W x_v + a''·e_uv)."""

    def __init__(self, width: int, heads: int, dropout: float = 0.5) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width, bias=False)
        nn.init.xavier_uniform_(self.linear.weight)
        vectors = [nn.init.xavier_uniform_(torch.empty(heads, width // heads)) for _ in range(3)]
        self.attention = nn.Parameter(torch.stack(vectors))
        self.bias = nn.Parameter(torch.zeros(width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, graph: dgl.DGLGraph, nodes: torch.Tensor, bonds: torch.Tensor) -> torch.Tensor:
        projected, bonds = (x.unflatten(1, self.attention.shape[1:]) for x in (self.linear(nodes), bonds))
        source, target, bond = (
            (x * vector).sum(2)
            for x, vector in zip((projected, projected, bonds), self.attention, strict=True)
        )
        logits = functional.leaky_relu(_sources(graph, source) + _targets(graph, target) + bond, 0.2)
        weights, totals = _softmax_parts(graph, logits)
        weights = self.dropout(weights / _targets(graph, totals))
        return _incoming_sum(graph, weights[..., None] * _sources(graph, projected)).flatten(1) + self.bias


class GCN(nn.Module):
    """OGB's form: z_v = Σ_u ReLU(y_u + e_uv) / sqrt(d_u d_v) + ReLU(y_v + ρ) / d_v; y = Linear(x), d = degree + 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.root = nn.Parameter(torch.randn(width))

    def forward(self, graph: dgl.DGLGraph, nodes: torch.Tensor, bonds: torch.Tensor) -> torch.Tensor:
        nodes, scale = self.linear(nodes), (in_degrees(graph)[:, None] + 1).to(nodes.dtype).rsqrt()
        messages = _sources(graph, nodes).add_(bonds).relu_() * _sources(graph, scale)
        return (_incoming_sum(graph, messages) + (nodes + self.root).relu_() * scale) * scale
