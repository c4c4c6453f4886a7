"""Differentiable group normalisation (Zhou et al., 2020), which the paper calls GroupNorm."""

import dgl
import torch
from torch import nn

from supernorm.nn.norms.batchnorm import BatchNorm


class GroupNorm(nn.Module):
    """h + strength · Σ_g BatchNorm_g(S_g · h), where S = softmax(Linear(h)) assigns nodes to groups."""

    def __init__(self, width: int, groups: int = 4, strength: float = 0.01) -> None:
        super().__init__()
        self.strength = strength
        self.assignment = nn.Linear(width, groups)
        self.batch_norm = BatchNorm(groups * width, momentum=0.3)

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        grouped = self.assignment(features).softmax(1)[:, :, None] * features[:, None, :]
        normalised = self.batch_norm(graph, grouped.flatten(1)).view_as(grouped)
        return features.add(normalised.sum(1), alpha=self.strength)
