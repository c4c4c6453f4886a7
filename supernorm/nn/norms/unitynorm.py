"""UnityNorm (Chen et al., 2020, "Learning Graph Normalization")."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from supernorm.nn.layer import Graph, Layer
from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.ops.autocast import without_autocast
from supernorm.ops.normalisations import Statistics


class UnityNorm(Layer):
    """γ · Σ_k (λ_k / Σλ) · ĥ_k + β, over four standardisations ĥ_k.

    They are taken over the batch, the node, the graph, and the node with its neighbours. The last two
    use the unbiased deviation, which is 0 for a single value. The graph's λ starts at `graph_weight` and
    the others at 1. `constrain` keeps them from going negative.
    """

    reads_edges = True

    def __init__(self, width: int, graph_weight: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mixture = nn.Parameter(torch.tensor([1.0, 1.0, graph_weight, 1.0])[:, None].repeat(1, width))
        self.batch_norm = BatchNorm(width, affine=False)

    def constrain(self) -> None:
        """Call after each optimiser step."""
        with torch.no_grad():
            self.mixture.clamp_(min=0)

    def forward(self, graph: Graph, features: torch.Tensor) -> torch.Tensor:
        gains = self.mixture * (self.weight / functional.threshold(self.mixture.sum(0), 1e-12, 1e-12))
        batch, features = self.batch_for(graph, features), features.to(gains.dtype)
        running: Any = self.batch_norm.plain
        if from_batch := running.training and features.shape[0] > 1:
            running.num_batches_tracked.add_(1)
        statistics = Statistics(
            running.running_mean, running.running_var, from_batch, running.momentum, running.eps
        )
        with without_autocast(features.device):
            return self.ops(features).unitynorm(batch, features, gains, self.bias, statistics)
