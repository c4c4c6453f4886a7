"""ExpreNorm (Dwivedi et al., 2020)."""

import torch

from supernorm.nn.layer import Graph
from supernorm.nn.norms.batchnorm import BatchNorm


class ExpreNorm(BatchNorm):
    """BatchNorm(h / sqrt(n)), where n is the size of the node's own graph."""

    def forward(self, graph: Graph, features: torch.Tensor) -> torch.Tensor:
        batch = self.batch_for(graph, features)
        return self.ops(features).batchnorm(self.plain, features, batch.graphs, batch)
