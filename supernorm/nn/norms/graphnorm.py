"""GraphNorm (Cai et al., 2021)."""

import dgl
import torch
from torch import nn

from supernorm.factors.segments import segments


class GraphNorm(nn.Module):
    """Per graph and channel: s = h - α · mean(h), then γ · s / sqrt(mean(s²) + 1e-6) + β.

    Training and evaluation are alike. α starts at `mean_scale`: 1 as GraphNorm's authors have it, 0 in
    the code of SuperNorm's.
    """

    def __init__(self, width: int, mean_scale: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mean_scale = nn.Parameter(torch.full((width,), float(mean_scale)))

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        parts = segments(graph)
        shifted = features - parts.spread(parts.mean(features) * self.mean_scale)
        scale = self.weight * torch.rsqrt(parts.mean(shifted * shifted) + 1e-6)
        return torch.addcmul(self.bias, shifted, parts.spread(scale))
