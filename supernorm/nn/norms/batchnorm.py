"""BatchNorm (Ioffe and Szegedy, 2015)."""

import torch
from torch import nn

from supernorm.graph.batch import GraphBatch
from supernorm.nn.layer import Graph, Layer


class BatchNorm(Layer):
    """`torch.nn.BatchNorm1d` over all nodes of the batch.

    A training batch of one node uses the running statistics and leaves them as they are.
    """

    def __init__(self, width: int, momentum: float = 0.1, affine: bool = True) -> None:
        super().__init__()
        self.plain = nn.BatchNorm1d(width, momentum=momentum, affine=affine)

    def forward(self, graph: Graph, features: torch.Tensor) -> torch.Tensor:
        batch = graph if isinstance(graph, GraphBatch) else None  # which alone can be padded
        return self.ops(features).batchnorm(self.plain, features, None, batch)
