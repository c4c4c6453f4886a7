"""ExpreNorm (Dwivedi et al., 2020)."""

import dgl
import torch

from supernorm.factors.segments import segments
from supernorm.nn.norms.batchnorm import BatchNorm


class ExpreNorm(BatchNorm):
    """BatchNorm(h / sqrt(n)), where n is the size of the node's own graph."""

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        parts = segments(graph)
        return super().forward(
            graph, features * parts.spread(parts.sizes[:, None].to(features.dtype).rsqrt())
        )
