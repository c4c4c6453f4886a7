"""Subgraph factors of DGL graphs."""

from typing import Any

import dgl
import numpy as np
import torch

from supernorm.errors import InputError
from supernorm.factors.compute import check_options, edge_factors
from supernorm.factors.segments import Segments, require_dgl, typed_segments

FACTOR = "subgraph_factor"
TOTALS = "subgraph_totals"


def subgraph_factors(graph: dgl.DGLGraph, p: float = 0.01, formula: str = "released") -> Any:
    """One number per node that describes the subgraph induced by the node and its neighbours.

    Direction, repeated edges and self-loops are ignored, and an isolated node gets 1. The node and edge
    types of a heterogeneous graph are merged, so a neighbourhood spans them all.

    Args:
        graph: a graph or a batch of them. It is left unchanged.
        p: the base of the polynomial hash, 0 < p < 1.
        formula: `released` for what the authors' code computes, `paper` for the paper's Section 3.1.

    Returns:
        A float32 tensor (N,) on the graph's device; with several node types, a dict of one per type.
    """
    factors = typed_factors(graph, p, formula)
    return factors if len(factors) > 1 else factors[graph.ntypes[0]]


def typed_factors(graph: dgl.DGLGraph, p: float = 0.01, formula: str = "released") -> dict[str, torch.Tensor]:
    """`subgraph_factors` by node type, however many there are."""
    require_dgl(graph)
    if graph.is_block:
        raise InputError(
            "A sampled block holds only part of each neighbourhood. Apply supernorm.AddSubgraphFactors() "
            "to the full graph before sampling."
        )
    counts = [graph.num_nodes(ntype) for ntype in graph.ntypes]
    first = dict(zip(graph.ntypes, np.cumsum([0, *counts[:-1]]), strict=True))
    sources, targets = [], []
    for relation in graph.canonical_etypes:
        source, target = (ends.cpu().numpy() for ends in graph.edges(etype=relation))
        sources.append((source, first[relation[0]]))
        targets.append((target, first[relation[2]]))
    factors = edge_factors(_merged(sources), _merged(targets), sum(counts), p, formula, progress=True)
    return dict(zip(graph.ntypes, torch.from_numpy(factors).to(graph.device).split(counts), strict=True))


def _merged(parts: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """Joins node ids, each part shifted by its type's first id. A lone part is not copied."""
    shifted = [ids.astype(np.int64) + first if first else ids for ids, first in parts]
    return shifted[0] if len(shifted) == 1 else np.concatenate(shifted)


def graph_totals(factors: torch.Tensor, parts: Segments) -> torch.Tensor:
    """Per graph its node count, Σξ and Σξ², as float64 (G, 3)."""
    factors = factors.double()
    return parts.sum(torch.stack([torch.ones_like(factors), factors, factors * factors], 1))


class AddSubgraphFactors(dgl.transforms.BaseTransform):
    """Returns the graph with two more node fields, which survive batching and sampling.

    `subgraph_factor` holds `subgraph_factors(graph, p, formula)`. `subgraph_totals` holds the size, Σξ
    and Σξ² of each node's own graph: a sample is scaled by them, and they reveal a batch whose
    boundaries DGL has dropped. Every node type gets both, with the totals over its own nodes. The given
    graph is left unchanged.
    """

    def __init__(self, p: float = 0.01, formula: str = "released") -> None:
        check_options(p, formula)
        self.p = p
        self.formula = formula

    def __call__(self, graph: dgl.DGLGraph) -> dgl.DGLGraph:
        by_type = typed_factors(graph, self.p, self.formula)
        graph = graph.local_var()
        for ntype, factors in by_type.items():
            parts, fields = typed_segments(graph, ntype), graph.nodes[ntype].data
            fields[FACTOR] = factors
            fields[TOTALS] = graph_totals(factors, parts)[parts.owner]
        return graph

    def __repr__(self) -> str:
        return f"AddSubgraphFactors(p={self.p}, formula={self.formula!r})"
