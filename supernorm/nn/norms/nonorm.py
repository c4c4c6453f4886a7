"""The baseline without normalisation."""

import dgl
import torch
from torch import nn


class NoNorm(nn.Module):
    """The identity, with the norms' call shape."""

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        return features
