"""GAT (Veličković et al., 2018), in the form of SuperNorm's released code."""

import math

import dgl
import torch
from torch import nn
from torch.nn import functional

from supernorm.nn.convolutions.base import Convolution, Features
from supernorm.nn.kernels.attention import NEGATIVE_SLOPE, fused_attention
from supernorm.nn.kernels.dispatch import fuses
from supernorm.nn.propagation import in_degrees, sum_neighbours


class GAT(Convolution):
    """z_v = Σ_u α_uv · W x_u + b, plus W x_v / (d_v + 1) with `self_term`.

    The `heads` share the width. In each, α_uv is the softmax over u of LeakyReLU(a·W x_u + a'·W x_v).
    """

    def __init__(
        self, inputs: int, width: int, heads: int = 8, self_term: bool = True, backend: str = "auto"
    ) -> None:
        super().__init__(inputs, width, backend)
        self.self_term = self_term
        self.source_attention = nn.Parameter(torch.empty(1, heads, width // heads))
        self.target_attention = nn.Parameter(torch.empty(1, heads, width // heads))
        for weight in (self.linear.weight, self.source_attention, self.target_attention):
            nn.init.xavier_normal_(weight, gain=math.sqrt(2))
        nn.init.zeros_(self.linear.bias)

    def forward(self, graph: dgl.DGLGraph, features: Features) -> torch.Tensor:
        projected, bias = self.project(features)
        own = self.self_term / (in_degrees(graph).to(projected.dtype) + 1)
        heads = self.source_attention.shape[1]
        # One block-diagonal matrix scores both ends of an edge in all heads.
        attention = torch.cat([self.source_attention, self.target_attention])
        blocks = (
            torch.eye(heads, dtype=attention.dtype, device=attention.device)[:, :, None] * attention[:, None]
        )
        scores = functional.linear(projected, blocks.reshape(2 * heads, -1)).to(projected.dtype)
        if fuses(projected, self.backend):
            return fused_attention(graph, projected, scores, own, bias)
        output = torch.addcmul(bias, own[:, None], projected)
        if graph.num_edges() == 0:
            return output
        logits = dgl.ops.u_add_v(graph, scores[:, :heads].contiguous(), scores[:, heads:].contiguous())
        weights = dgl.ops.edge_softmax(graph, functional.leaky_relu(logits, NEGATIVE_SLOPE))
        return output + sum_neighbours(graph, projected.unflatten(1, (heads, -1)), weights).flatten(1)
