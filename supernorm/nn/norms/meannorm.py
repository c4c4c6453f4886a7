"""MeanNorm (Yang et al., 2020)."""

import dgl
import torch
from torch import nn


class MeanNorm(nn.Module):
    """h - mean(h) over all nodes of the batch, in evaluation too, so the graphs of a batch mix."""

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        return features - features.mean(0)
