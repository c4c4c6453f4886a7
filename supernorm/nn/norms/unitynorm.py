"""UnityNorm (Chen et al., 2020, "Learning Graph Normalization")."""

from typing import Any

import dgl
import torch
from torch import nn

from supernorm.factors.segments import segments
from supernorm.nn.kernels.moments import blend, moments
from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.nn.propagation import in_degrees, sum_neighbours


class UnityNorm(nn.Module):
    """γ · Σ_k (λ_k / Σλ) · ĥ_k + β, over four standardisations ĥ_k.

    They are taken over the batch, the node, the graph, and the node with its neighbours. The last two
    use the unbiased deviation, which is 0 for a single value. The λ start at 1, and `constrain` keeps
    them from going negative.
    """

    def __init__(self, width: int, backend: str = "auto") -> None:
        super().__init__()
        self.backend = backend
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mixture = nn.Parameter(torch.ones(4, width))
        self.batch_norm = BatchNorm(width, affine=False)

    def constrain(self) -> None:
        """Call after each optimiser step."""
        with torch.no_grad():
            self.mixture.clamp_(min=0)

    def forward(self, graph: dgl.DGLGraph, features: torch.Tensor) -> torch.Tensor:
        gains = self.weight * self.mixture / self.mixture.sum(0).clamp(min=1e-12)
        (batch, whole), parts = gains[::2], segments(graph)
        features = features.to(torch.promote_types(features.dtype, torch.float32))
        (own_mean, own_variance), (mean, squares) = moments(parts, features, self.backend)
        around = _by_neighbourhood(graph, own_mean, own_variance, features.shape[1])
        nodes = torch.stack([own_mean, (own_variance + 1e-5).rsqrt(), *around])
        sizes = parts.sizes[:, None].to(mean.dtype)
        batch_mean, batch_variance = self._batch_moments(mean, squares, sizes, len(features))
        by_batch = batch * (batch_variance + self.batch_norm.plain.eps).rsqrt()
        by_graph = whole * _inverse_deviation(squares / (sizes - 1).clamp(min=1))
        graphs = torch.stack(
            [mean, by_graph + by_batch, torch.addcmul(self.bias, mean - batch_mean, by_batch)]
        )
        return blend(parts, features, nodes, gains[1::2], graphs, self.backend)

    def _batch_moments(
        self, mean: torch.Tensor, squares: torch.Tensor, sizes: torch.Tensor, rows: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The mean and variance that `batch_norm` would use, from the graphs'. Updates its running ones."""
        running: Any = self.batch_norm.plain
        if not (running.training and rows > 1):
            return running.running_mean, running.running_var
        overall = (mean * sizes).sum(0) / rows
        variance = torch.addcmul(squares, (mean - overall).square(), sizes).sum(0) / rows
        with torch.no_grad():
            running.running_mean += running.momentum * (overall - running.running_mean)
            running.running_var += running.momentum * (variance * rows / (rows - 1) - running.running_var)
            running.num_batches_tracked += 1
        return overall, variance


def _inverse_deviation(variance: torch.Tensor) -> torch.Tensor:
    """1 / (sqrt(variance) + 1e-5), with a finite gradient at 0."""
    positive = variance > 0
    return 1 / (torch.where(positive, variance, 1).sqrt() * positive + 1e-5)


def _by_neighbourhood(
    graph: dgl.DGLGraph, own_mean: torch.Tensor, own_variance: torch.Tensor, width: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The scale and shift that standardise a centred row by the node and its neighbours."""
    # Only two numbers per node travel along the edges, so float64 is cheap and spares the cancellation.
    mean = own_mean.double()
    raw = torch.stack([mean, torch.addcmul(own_variance.double(), mean, mean)], 1)
    members = in_degrees(graph).double() + 1
    first, second = ((raw + sum_neighbours(graph, raw)) / members[:, None]).unbind(1)
    scale = _inverse_deviation(
        (second - first * first) * (members * width / (members * width - 1).clamp(min=1))
    )
    return scale.to(own_mean.dtype), ((mean - first) * scale).to(own_mean.dtype)
