"""SuperNorm for PyTorch Geometric, on the same core as the DGL layer."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

try:
    from torch_geometric.data import Data
    from torch_geometric.transforms import BaseTransform
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "supernorm.pyg needs PyTorch Geometric. Install it with: pip install 'supernorm[pyg]'",
        name="torch_geometric",
    ) from error

from supernorm.errors import InputError
from supernorm.factors.compute import check_options, edge_factors
from supernorm.factors.memo import per_tensor
from supernorm.factors.scalings import Scalings, scaled
from supernorm.factors.segments import Segments
from supernorm.factors.transform import FACTOR, TOTALS, graph_totals
from supernorm.nn.norms import supernorm as core

__all__ = ["AddSubgraphFactors", "SuperNorm", "on_graph"]

_running = threading.local()


class _Segments(Segments):
    """Sums with torch alone: a PyG user on a GPU seldom has DGL's CUDA build."""

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        if len(self.sizes) == 1:
            return values.sum(0, keepdim=True)
        return values.new_zeros(len(self.sizes), values.shape[1]).index_add(0, self.owner, values)


def _segments(batch: torch.Tensor | None, rows: int, device: torch.device) -> Segments:
    if batch is None:
        batch = torch.zeros(rows, dtype=torch.long, device=device)
    if batch.shape != (rows,) or batch.is_floating_point() or (batch < 0).any():
        raise InputError(
            f"Expected batch to hold a graph number from 0 for each of {rows} nodes, "
            f"got {batch.dtype} of shape {tuple(batch.shape)}."
        )
    owner = batch.to(device, torch.long, copy=True)
    return _Segments(torch.bincount(owner, minlength=1), owner)


def _require_data(data: object) -> None:
    if not isinstance(data, Data):
        raise InputError(
            f"Expected a torch_geometric.data.Data, got {type(data).__name__}. "
            "Convert HeteroData with to_homogeneous(); for DGL graphs, use the classes in supernorm."
        )


def _edges(edge_index: Any) -> torch.Tensor:
    is_dense = isinstance(edge_index, torch.Tensor) and edge_index.layout == torch.strided
    if not is_dense or edge_index.dim() != 2 or len(edge_index) != 2:
        raise InputError("Expected edge_index as a (2, E) tensor. Add the factors before ToSparseTensor.")
    return edge_index


def _factors(edge_index: torch.Tensor, rows: int, *options: Any) -> torch.Tensor:
    source, target = edge_index.cpu().numpy()
    return torch.from_numpy(edge_factors(source, target, rows, *options)).to(edge_index.device)


class AddSubgraphFactors(BaseTransform):
    """Adds the node attributes `subgraph_factor` and `subgraph_totals`, as `supernorm.AddSubgraphFactors` does."""

    def __init__(self, p: float = 0.01, formula: str = "released") -> None:
        check_options(p, formula)
        self.p = p
        self.formula = formula

    def forward(self, data: Data) -> Data:
        _require_data(data)
        factors = _factors(_edges(data.edge_index), data.num_nodes, self.p, self.formula, True)
        parts = _segments(data.batch, len(factors), factors.device)
        data[FACTOR], data[TOTALS] = factors, graph_totals(factors, parts)[parts.owner]
        return data

    def __repr__(self) -> str:
        return f"AddSubgraphFactors(p={self.p}, formula={self.formula!r})"


@contextlib.contextmanager
def on_graph(data: Data) -> Iterator[None]:
    """Supplies `data` to layers called as `norm(x, batch)` or `norm(x)`, as PyG's ready-made models call them."""
    _require_data(data)
    outer, _running.data = getattr(_running, "data", None), data
    try:
        yield
    finally:
        _running.data = outer


def _scalings(
    rows: int, batch: torch.Tensor | None, edge_index: Any, factors: Any, totals: Any
) -> tuple[Scalings, torch.Tensor | None]:
    """The scalings, and the order that brings each graph's nodes together if they are not."""
    anchor = _edges(edge_index) if factors is None else factors

    def prepare() -> tuple[Scalings, torch.Tensor | None]:
        values, stored = (_factors(anchor, rows), None) if factors is None else (factors, totals)
        parts, order = _segments(batch, rows, anchor.device), None
        if (parts.owner.diff() < 0).any():
            owner, order = parts.owner.sort(stable=True)
            parts, values = _Segments(parts.sizes, owner), values[order]
            stored = stored if stored is None else stored[order]
        return scaled(parts, values, stored, "Pass the batch vector that the loader made."), order

    return per_tensor(anchor, (batch, totals), prepare, rows)


class SuperNorm(core.SuperNorm):
    """`supernorm.SuperNorm`, with the same arguments and weights, called as PyG's norms are."""

    def __init__(self, in_channels: int, *arguments: Any, **options: Any) -> None:
        super().__init__(in_channels, *arguments, **options)
        self.in_channels = in_channels

    def forward(  # type: ignore[override]
        self,
        x: torch.Tensor,
        batch: torch.Tensor | None = None,
        batch_size: int | None = None,
        *,
        data: Data | None = None,
        edge_index: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """(N, C) -> (N, C). The structure comes from `data`, `edge_index` or an enclosing `on_graph`.

        Args:
            batch: each node's graph. The default is `data.batch`, or else one graph.
            batch_size: accepted as by PyG's norms; graphs without nodes do not affect the result.
            data: gives its factors; without them the default factors of its edges are computed.
            edge_index: whole graphs, whose default factors are computed once for all layers.
        """
        if core.is_tracing():
            from supernorm.nn.eager import eagerly

            return eagerly(SuperNorm.forward, self, x, batch, data=data, edge_index=edge_index)
        if not isinstance(x, torch.Tensor):
            raise InputError(f"Expected the features first, as in norm(x, batch), got {type(x).__name__}.")
        factors, totals, rows = None, None, len(x)
        if data is None and edge_index is None and (data := getattr(_running, "data", None)) is None:
            raise InputError(
                "SuperNorm needs the graph's structure. Call norm(x, batch, data=data) or "
                "norm(x, batch, edge_index=edge_index), or run the model under supernorm.pyg.on_graph(data)."
            )
        if data is not None:
            _require_data(data)
            factors, totals = getattr(data, FACTOR, None), getattr(data, TOTALS, None)
            if factors is None and "n_id" in data:
                raise InputError(
                    "A sample holds only part of each neighbourhood. "
                    "Apply supernorm.pyg.AddSubgraphFactors() to the full graph before sampling."
                )
            batch = data.batch if batch is None else batch
            edge_index, rows = data.edge_index, data.num_nodes
        self._check(x, rows, (_edges(edge_index) if factors is None else factors).device)
        if rows == 0:
            return x.clone()
        found, order = _scalings(rows, batch, edge_index, factors, totals)
        if order is None:
            return self._normalise(found, x)
        return torch.empty_like(x).index_copy(0, order, self._normalise(found, x[order]))
