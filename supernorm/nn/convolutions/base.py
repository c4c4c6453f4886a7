"""What the convolutions share."""

import dgl
import torch
from torch import nn
from torch.nn import functional

from supernorm.nn.kernels.rectified import Rectified
from supernorm.nn.kernels.sparse import SparseMatrix

Features = torch.Tensor | SparseMatrix | Rectified

EDGE_WEIGHT = "weight"


class Convolution(nn.Module):
    """Called as `convolution(graph, features)`. It projects first, so that it needs one matrix product.

    `linear` starts with torch's defaults. Its bias is added after the aggregation.
    """

    def __init__(self, inputs: int, width: int, backend: str) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, width)
        self.backend = backend

    def project(self, features: Features) -> tuple[torch.Tensor, torch.Tensor]:
        """W·x and the bias. DGL's sums need at least float32, whatever autocast makes of the product."""
        if isinstance(features, SparseMatrix):
            return features.times(self.linear.weight.t()), self.linear.bias
        weight = self.linear.weight
        if isinstance(features, Rectified):
            projected = features.linear(weight)
        elif features.stride(0) == 0 and not features.requires_grad:  # featureless nodes share one row
            projected = functional.linear(features[:1], weight).expand(len(features), -1).contiguous()
        else:
            projected = functional.linear(features, weight)
        return projected.to(weight.dtype), self.linear.bias


def edge_weights(graph: dgl.DGLGraph) -> tuple[torch.Tensor | None]:
    return (graph.edata.get(EDGE_WEIGHT),)
