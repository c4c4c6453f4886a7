"""UnityNorm (Chen et al., 2020, "Learning Graph Normalization")."""

import dgl
import torch
from torch import nn
from torch.nn import functional

from supernorm.factors.segments import segments
from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.nn.propagation import in_degrees, sum_neighbours


class UnityNorm(nn.Module):
    """γ · Σ_k (λ_k / Σλ) · ĥ_k + β, over four standardisations ĥ_k.

    They are taken over the batch, the node, the graph, and the node with its neighbours. The last two
    use the unbiased deviation, which is 0 for a single value. The λ start at 1, and `constrain` keeps
    them from going negative.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mixture = nn.Parameter(torch.ones(4, width))
        self.batch_norm = BatchNorm(width, affine=False)

    def constrain(self) -> None:
        """Call after each optimiser step."""
        with torch.no_grad():
            self.mixture.clamp_(min=0)

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        batch, node, whole, adjacent = self.weight * self.mixture / self.mixture.sum(0).clamp(min=1e-12)
        output = functional.layer_norm(features, features.shape[1:], node, self.bias)
        output = torch.addcmul(output, self.batch_norm(graph, features), batch)
        output = torch.addcmul(output, _by_neighbourhood(graph, features), adjacent)
        parts = segments(graph)
        centred = features - parts.spread(parts.mean(features))
        variance = parts.sum(centred * centred) / (parts.sizes[:, None] - 1).clamp(min=1)
        return torch.addcmul(output, centred, parts.spread(whole * _inverse_deviation(variance)))


def _inverse_deviation(variance: torch.Tensor) -> torch.Tensor:
    """1 / (sqrt(variance) + 1e-5), with a finite gradient at 0."""
    positive = variance > 0
    return 1 / (torch.where(positive, variance, 1).sqrt() * positive + 1e-5)


def _by_neighbourhood(graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
    width = features.shape[1]
    own_mean = features.mean(1, keepdim=True)
    centred = features - own_mean
    # Only two numbers per node travel along the edges, so float64 is cheap and spares the cancellation.
    mean = own_mean.double()
    moments = torch.cat([mean, (centred * centred).mean(1, keepdim=True).double() + mean * mean], 1)
    members = in_degrees(graph)[:, None].double() + 1
    first, second = ((moments + sum_neighbours(graph, moments)) / members).split(1, 1)
    variance = (second - first * first) * (members * width) / (members * width - 1).clamp(min=1)
    scale = _inverse_deviation(variance)
    return torch.addcmul(((mean - first) * scale).to(features.dtype), centred, scale.to(features.dtype))
