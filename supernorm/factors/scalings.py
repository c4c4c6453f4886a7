"""The two per-node scalings that SuperNorm derives from the factors, once per batch."""

import math
from dataclasses import dataclass, field
from typing import Any

import dgl
import numpy as np
import torch

from supernorm.errors import InputError
from supernorm.factors.memo import per_graph
from supernorm.factors.segments import Segments, batch_sizes, segments, typed_segments
from supernorm.factors.transform import FACTOR, TOTALS, graph_totals, subgraph_factors, typed_factors

_REMEDY = (
    "DGL drops them in add_self_loop, to_simple, reverse, node_subgraph, save_graphs and the like. "
    "Transform the graphs before dgl.batch, or restore the sizes with graph.set_batch_num_nodes."
)


@dataclass(frozen=True, eq=False)
class Scalings:
    """`calibration` is c = ξ² / Σξ and `log_enhancement` is log(ξ² / Σξ²), both float64 (N,)."""

    segments: Segments
    calibration: torch.Tensor
    log_enhancement: torch.Tensor
    derived: dict[str, Any] = field(default_factory=dict)  # what a kernel prepares from them
    _columns: dict[torch.dtype, tuple[torch.Tensor, torch.Tensor]] = field(default_factory=dict)

    def columns(self, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
        """Both as (N, 1) in `dtype`."""
        if dtype not in self._columns:
            with torch.inference_mode(False):
                self._columns[dtype] = (
                    self.calibration.to(dtype)[:, None],
                    self.log_enhancement.to(dtype)[:, None],
                )
        return self._columns[dtype]


def factor_fields(graph: dgl.DGLGraph) -> tuple[torch.Tensor | None, ...]:
    """Everything besides the structure that the scalings depend on."""
    fields = graph._node_frames[-1]  # `dstdata` without its view, since every layer's call comes here
    names = fields.keys()
    factors, totals = fields[FACTOR] if FACTOR in names else None, fields[TOTALS] if TOTALS in names else None
    return factors, totals, *batch_sizes(graph)


def _on_host(parts: Segments, factors: np.ndarray) -> Scalings:
    """The scalings of whole graphs in NumPy, whose calls cost a fraction of torch's and DGL's."""
    owner, squares = parts.owner.numpy(), factors * factors
    calibration, enhancement = (squares / np.bincount(owner, each).take(owner) for each in (factors, squares))
    return Scalings(parts, torch.from_numpy(calibration), torch.from_numpy(np.log(enhancement)))


@per_graph(factor_fields)
def scalings(graph: dgl.DGLGraph) -> Scalings:
    """Checks the graph's factors, or computes them if it has none, and scales them per graph."""
    parts = segments(graph)
    factors, stored, _ = factor_fields(graph)
    if factors is None:
        factors, stored = subgraph_factors(graph), None
    return scaled(parts, factors, stored)


def typed_fields(graph: dgl.DGLGraph) -> tuple[torch.Tensor | None, ...]:
    """As `factor_fields`, over all node types, and both sides of a block."""
    fields = [frame.get(name) for frame in graph._node_frames for name in (FACTOR, TOTALS)]
    return *fields, *(() if graph.is_block else map(graph.batch_num_nodes, graph.ntypes))


@per_graph()
def _default_factors(graph: dgl.DGLGraph) -> dict[str, torch.Tensor]:
    return typed_factors(graph)


@per_graph(typed_fields)
def typed_scalings(graph: dgl.DGLGraph, ntype: str) -> Scalings:
    """As `scalings`, among the nodes of one type."""
    parts = typed_segments(graph, ntype)
    fields = (graph.dstnodes if graph.is_block else graph.nodes)[ntype].data
    if FACTOR not in fields:
        return scaled(parts, _default_factors(graph)[ntype], None)
    return scaled(parts, fields[FACTOR], fields.get(TOTALS))


@per_graph(typed_fields)
def source_scalings(block: dgl.DGLGraph, ntype: str) -> Scalings:
    """As `scalings`, among a block's source nodes of one type."""
    fields, count = block.srcnodes[ntype].data, block.num_src_nodes(ntype)
    factors = fields[FACTOR] if FACTOR in fields else _default_factors(block)[ntype]
    owner = torch.zeros(count, dtype=torch.long, device=block.device)
    return scaled(Segments(owner.new_tensor([count]), owner), factors, fields.get(TOTALS))


def scaled(
    parts: Segments, factors: torch.Tensor, stored: torch.Tensor | None, remedy: str = _REMEDY
) -> Scalings:
    """Checks and scales factors. `stored` are their totals, if any; `remedy` is for lost boundaries."""
    if factors.numel() != len(parts.owner):
        raise InputError(f"Expected one {FACTOR} per node, got shape {tuple(factors.shape)}.")
    factors = factors.reshape(-1).double()
    if stored is None and factors.is_cpu:
        values = factors.numpy(force=True)
        if len(values) and 0 < values.min() <= values.max() < math.inf:
            return _on_host(parts, values)
    totals = graph_totals(factors, parts).index_select(0, parts.owner)
    unusable = ~((factors > 0) & (factors < math.inf)).all()
    merged = torch.zeros_like(unusable)
    if stored is not None:
        first_rows = (parts.sizes.cumsum(0) - parts.sizes)[parts.owner]
        merged = (totals[:, 0] > stored[:, 0]).any() | (stored != stored[first_rows]).any()
        totals = torch.where(totals[:, :1] < stored[:, :1], stored, totals)  # a sample of a larger graph
    is_unusable, is_merged = torch.stack([unusable, merged]).tolist()
    if is_unusable:
        raise InputError(
            f"Every {FACTOR} must be finite and positive. If nodes were added after the factors, "
            "apply supernorm.AddSubgraphFactors() again."
        )
    if is_merged:
        raise InputError(
            "This batch has lost its graph boundaries: nodes of several graphs are reported as one graph. "
            + remedy
        )
    squares = factors * factors
    return Scalings(parts, squares / totals[:, 1], torch.log(squares / totals[:, 2]))
