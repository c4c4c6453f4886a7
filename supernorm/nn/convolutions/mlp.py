"""The layer that passes no messages."""

import dgl
import torch
from torch import nn

from supernorm.nn.convolutions.base import Convolution, Features


class MLP(Convolution):
    """z_v = Linear(ReLU(norm(Linear(x_v)))). It sees the graph only through its norm."""

    def __init__(self, inputs: int, width: int, norm: nn.Module) -> None:
        super().__init__(inputs, width, "auto")
        self.inner_norm = norm
        self.output = nn.Linear(width, width)

    def forward(self, graph: dgl.DGLGraph, features: Features) -> torch.Tensor:
        projected, bias = self.project(features)
        return self.output(self.inner_norm(graph, projected + bias).relu())
