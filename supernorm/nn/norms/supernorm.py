"""The SuperNorm layer."""

import functools
import math
import numbers
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from supernorm.errors import InputError
from supernorm.graph.batch import GraphBatch
from supernorm.graph.from_dgl import from_dgl, traced_from_dgl
from supernorm.graph.modes import is_exporting, is_tracing, needs_torch
from supernorm.internals.of_torch import AnyBatchNorm, children_of
from supernorm.nn.layer import Graph, Layer
from supernorm.ops.across_processes import has_peers, standardise_together
from supernorm.ops.backends import checked_backend, serving
from supernorm.ops.indexed import INDEXED
from supernorm.ops.normalisations import Statistics, Weights, supernorm_by
from supernorm.ops.torch import Ops


def _cast(tensor: Any, dtype: torch.dtype) -> Any:
    """`tensor.to(dtype)`, which is slow even with nothing to do. None stays None."""
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


class SuperNorm(Layer, AnyBatchNorm):
    """BatchNorm with each node's subgraph factor ξ embedded before and after it (the paper's Section 3.2).

    For node i of graph g, with c = ξ² / Σ_g ξ and e = c / Σ_g c:

        x_i = h_i + w_RC · c_i · mean_g(h)               calibration
        y_i = BatchNorm(x)_i · (γ + e_i^w_RE) / 2 + β    enhancement; BatchNorm(x)_i · e_i^w_RE without affine

    γ, β, w_RC and w_RE are `weight`, `bias`, `calibration_weight` and `enhancement_weight`. ξ is the node
    field `subgraph_factor` that `AddSubgraphFactors` adds; a graph without it gets the default factors,
    computed once for all layers, and a whole graph whose edges have changed since gets new ones.
    Training standardises by the batch, evaluation by the running statistics, and so does a training batch
    of one node, which leaves them as they are. It is a `_BatchNorm`, which is how torch's and Lightning's
    tools find the layers that have such statistics.

    Args:
        num_features, eps, momentum, affine, track_running_stats, device, dtype: as in `torch.nn.BatchNorm1d`.
        calibration, enhancement: False leaves out that weight, as if it were 0.
        node_norm: first standardise each node over its channels. The paper does not mention this step;
            the authors' code applies it on node and link tasks.
        calibration_std: w_RC starts from N(0, calibration_std²). The authors start it at 0, where
            nodes with equal features give no gradient.
        backend: `torch` serves every device and dtype, `dgl` runs on DGL's operations, `fused` is a float32
            CPU kernel, `triton` one for small graphs on an NVIDIA GPU, and `auto` picks.

    Shape:
        `forward(graph, features)` maps (N, C) to (N, C). N counts a block's destination nodes.
        The graph may stay on the host when the layer and the features are on a device.
        `forward(graph, features, ntype)` normalises one node type of a heterogeneous graph.
    """

    reads_factors = True
    synchronised = False  # `convert_sync_batchnorm` sets these two
    process_group: Any = None
    weight: Any
    bias: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        *,
        calibration: bool = True,
        enhancement: bool = True,
        node_norm: bool = False,
        calibration_std: float = 1e-3,
        backend: str = "auto",
    ) -> None:
        nn.Module.__init__(self)  # BatchNorm's would reset the weights before all of them exist
        if not isinstance(num_features, int | numbers.Integral) or num_features < 1:
            raise InputError(f"num_features must be a positive integer, got {num_features!r}.")
        if not 0 < eps < math.inf:
            raise InputError(f"eps must be positive, got {eps!r}.")
        if momentum is not None and not 0 <= momentum <= 1:
            raise InputError(f"momentum must be None or lie between 0 and 1, got {momentum!r}.")
        if not 0 <= calibration_std < math.inf:
            raise InputError(f"calibration_std must be 0 or more, got {calibration_std!r}.")
        if dtype is not None and not getattr(dtype, "is_floating_point", False):
            raise InputError(f"dtype must be one of torch's floating-point types, got {dtype!r}.")
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        self.calibration = calibration
        self.enhancement = enhancement
        self.node_norm = node_norm
        self.calibration_std = calibration_std
        self.backend = checked_backend(backend)

        def vector() -> torch.Tensor:
            return torch.empty(num_features, device=device, dtype=dtype)

        self.weight, self.bias, self.calibration_weight, self.enhancement_weight = (
            nn.Parameter(vector()) if wanted else None
            for wanted in (affine, affine, calibration, enhancement)
        )
        count = torch.zeros((), dtype=torch.long, device=device)
        for name, buffer in (
            ("running_mean", vector()),
            ("running_var", vector()),
            ("num_batches_tracked", count),
        ):
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.running_mean is not None:
            super().reset_running_stats()

    def reset_parameters(self) -> None:
        """γ = 1, β = 0, w_RE = 0 and w_RC ~ N(0, calibration_std²)."""
        self.reset_running_stats()
        for parameter, value in ((self.weight, 1), (self.bias, 0), (self.enhancement_weight, 0)):
            if parameter is not None:
                nn.init.constant_(parameter, value)
        if self.calibration_weight is not None:
            nn.init.normal_(self.calibration_weight, std=self.calibration_std)

    def forward(  # type: ignore[override]
        self, graph: Graph, features: torch.Tensor, ntype: str | None = None
    ) -> torch.Tensor:
        nodes = "node" if ntype is None else f"node of type {ntype!r}"
        if not isinstance(graph, GraphBatch):
            if is_tracing():
                if not is_exporting() and (traced := traced_from_dgl(graph, ntype, features)) is not None:
                    self._check(features, traced.num_nodes, nodes)
                    return self._normalise(traced, features, INDEXED)
                from supernorm.graph.eager import eagerly

                return eagerly(SuperNorm.forward, self, graph, features, ntype)
            given: Any = graph
            graph = from_dgl(given, False, True, ntype)
            if given.is_block:
                nodes = f"destination {nodes}"
        self._check(features, graph.num_nodes, nodes)
        return self._normalise(self.batch_of(graph, features), features)

    def ops(self, like: torch.Tensor) -> Ops:
        return INDEXED if needs_torch() else serving(self.backend, like)

    def _normalise(self, batch: GraphBatch, features: torch.Tensor, ops: Ops | None = None) -> torch.Tensor:
        """The layer proper, for checked features."""
        together = self.synchronised and self.training and has_peers(self.process_group)
        if features.shape[0] == 0 and not together:  # the other processes would wait for this one
            return features.clone()
        dtype = torch.float64 if features.dtype == torch.float64 else torch.float32
        hidden = _cast(features, dtype)
        weights = Weights(
            _cast(self.weight, dtype),
            _cast(self.bias, dtype),
            _cast(self.calibration_weight, dtype),
            _cast(self.enhancement_weight, dtype),
        )
        mean, variance = self.running_mean, self.running_var
        statistics = self._statistics(
            _cast(mean, dtype), _cast(variance, dtype), together or features.shape[0] > 1
        )
        if self.node_norm:  # autocast never lowers its precision
            hidden = functional.layer_norm(hidden, (self.num_features,), eps=1e-5)
        if together:
            standardise = functools.partial(standardise_together, self.process_group)
            hidden = supernorm_by(standardise, ops or self.ops(hidden), batch, hidden, weights, statistics)
        else:
            hidden = (ops or self.ops(hidden)).supernorm(batch, hidden, weights, statistics)
        if statistics.from_batch:
            for buffer, updated in ((mean, statistics.mean), (variance, statistics.variance)):
                if buffer is not None and updated is not None and updated is not buffer:  # another dtype
                    buffer.copy_(updated)
        return _cast(hidden, features.dtype)

    def _check(self, features: torch.Tensor, rows: int, nodes: str = "node") -> None:
        if not isinstance(features, torch.Tensor) or not features.is_floating_point():
            found = getattr(features, "dtype", type(features).__name__)
            raise InputError(f"Expected the features as a floating-point tensor, got {found}.")
        expected = (rows, self.num_features)
        if features.shape != expected:
            message = (
                f"Expected features of shape {expected}, one row per {nodes}, got {tuple(features.shape)}."
            )
            if 0 < rows < features.shape[:-1].numel() and features.shape[:-1].numel() % rows == 0:
                message += (
                    " For samples that share one graph, flatten x[sample, node, feature] to two dimensions, and "
                    "pass a batch with one copy of the graph for each sample."
                )
            raise InputError(message)
        for name in ("weight", "calibration_weight", "enhancement_weight", "running_mean"):
            if (own := getattr(self, name)) is not None:
                if own.device != features.device:
                    raise InputError(
                        f"The layer is on {own.device}, and the features are on {features.device}. "
                        "Move both to one device with .to(device); the graph may stay on the host."
                    )
                break

    def _statistics(
        self, mean: torch.Tensor | None, variance: torch.Tensor | None, has_spread: bool
    ) -> Statistics:
        """Counts the batch, if that is to update the running statistics."""
        if mean is not None and not (self.training and has_spread):
            return Statistics(mean, variance, False, 0.0, self.eps)
        if mean is None or not self.track_running_stats:  # turning that off later freezes them
            return Statistics(None, None, True, 0.0, self.eps)
        count: Any = self.num_batches_tracked
        count.add_(1)
        return Statistics(
            mean, variance, True, 1 / int(count) if self.momentum is None else self.momentum, self.eps
        )

    def __prepare_scriptable__(self) -> None:
        raise InputError("TorchScript cannot compile SuperNorm. Use torch.export, as docs/library.md shows.")

    def extra_repr(self) -> str:
        names = "eps momentum affine track_running_stats calibration enhancement node_norm backend".split()  # noqa: SIM905
        if self.synchronised:
            names.append("synchronised")
        return ", ".join([str(self.num_features), *(f"{name}={getattr(self, name)!r}" for name in names)])


def _refuse_call(module: nn.Module, arguments: Any) -> None:
    raise InputError(
        "torch.nn.SyncBatchNorm.convert_sync_batchnorm has replaced this model's SuperNorm with a plain BatchNorm, "
        "and dropped its two other weights. Build the model again, and call "
        "supernorm.convert_sync_batchnorm(model) instead. In Lightning, leave sync_batchnorm off."
    )


def _notice_loss(parent: nn.Module, name: str, new: nn.Module | None) -> None:
    """Torch's `convert_sync_batchnorm` puts a `SyncBatchNorm` with the layer's own tensors in the layer's place."""
    if isinstance(new, nn.SyncBatchNorm):
        old = children_of(parent).get(name)
        if isinstance(old, SuperNorm) and new.weight is old.weight and new.running_mean is old.running_mean:
            new.register_forward_pre_hook(_refuse_call)


nn.modules.module.register_module_module_registration_hook(_notice_loss)
