"""From a graph to its subgraph factors, and to their per-graph scalings."""

from supernorm.factors.transform import AddSubgraphFactors, subgraph_factors

__all__ = ["AddSubgraphFactors", "subgraph_factors"]
