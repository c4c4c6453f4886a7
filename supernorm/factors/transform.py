"""Subgraph factors of DGL graphs."""

import dgl
import torch

from supernorm.errors import InputError
from supernorm.factors.compute import check_options, edge_factors
from supernorm.factors.segments import Segments, require_graph, segments

FACTOR = "subgraph_factor"
TOTALS = "subgraph_totals"


def subgraph_factors(graph: dgl.DGLGraph, p: float = 0.01, formula: str = "released") -> torch.Tensor:
    """One number per node that describes the subgraph induced by the node and its neighbours.

    Direction, repeated edges and self-loops are ignored, and an isolated node gets 1.

    Args:
        graph: a homogeneous graph or a batch of them. It is left unchanged.
        p: the base of the polynomial hash, 0 < p < 1.
        formula: `released` for what the authors' code computes, `paper` for the paper's Section 3.1.

    Returns:
        A float32 tensor (N,) on the graph's device.
    """
    require_graph(graph)
    if graph.is_block:
        raise InputError(
            "A sampled block holds only part of each neighbourhood. Apply supernorm.AddSubgraphFactors() "
            "to the full graph before sampling."
        )
    source, target = (ends.cpu().numpy() for ends in graph.edges())
    factors = edge_factors(source, target, graph.num_nodes(), p, formula, progress=True)
    return torch.from_numpy(factors).to(graph.device)


def graph_totals(factors: torch.Tensor, parts: Segments) -> torch.Tensor:
    """Per graph its node count, Σξ and Σξ², as float64 (G, 3)."""
    factors = factors.double()
    return parts.sum(torch.stack([torch.ones_like(factors), factors, factors * factors], 1))


class AddSubgraphFactors(dgl.transforms.BaseTransform):
    """Returns the graph with two more node fields, which survive batching and sampling.

    `subgraph_factor` holds `subgraph_factors(graph, p, formula)`. `subgraph_totals` holds the size, Σξ
    and Σξ² of each node's own graph: a sample is scaled by them, and they reveal a batch whose
    boundaries DGL has dropped. The given graph is left unchanged.
    """

    def __init__(self, p: float = 0.01, formula: str = "released") -> None:
        check_options(p, formula)
        self.p = p
        self.formula = formula

    def __call__(self, graph: dgl.DGLGraph) -> dgl.DGLGraph:
        factors = subgraph_factors(graph, self.p, self.formula)
        parts = segments(graph)
        graph = graph.local_var()
        graph.ndata[FACTOR] = factors
        graph.ndata[TOTALS] = graph_totals(factors, parts)[parts.owner]
        return graph

    def __repr__(self) -> str:
        return f"AddSubgraphFactors(p={self.p}, formula={self.formula!r})"
