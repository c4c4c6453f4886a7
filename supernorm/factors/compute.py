"""The subgraph factor of every node, from an edge list."""

import numbers

import numpy as np

from supernorm.errors import InputError, unknown
from supernorm.factors.adjacency import checked_edges, simple_graph
from supernorm.factors.dense import dense_factors
from supernorm.factors.formulas import Formula, closed_forms

FORMULAS = ("released", "paper")


def check_options(p: float, formula: str) -> None:
    """Raises `InputError` unless 0 < p < 1 and `formula` is one of `FORMULAS`."""
    if isinstance(p, bool) or not isinstance(p, numbers.Real) or not 0 < float(p) < 1:
        raise InputError(f"p must be a number above 0 and below 1, such as 0.01, not {p!r}.")
    if not isinstance(formula, str) or formula not in FORMULAS:
        raise unknown("factor formula", formula, FORMULAS)


def edge_factors(
    source: np.ndarray,
    target: np.ndarray,
    num_nodes: int,
    p: float = 0.01,
    formula: str = "released",
    progress: bool = False,
) -> np.ndarray:
    """The float32 subgraph factor of each node."""
    check_options(p, formula)
    graph = simple_graph(*checked_edges(source, target, num_nodes), num_nodes)
    terms = Formula(float(p), formula == "paper")
    factors, marks = np.empty(num_nodes), np.zeros(num_nodes, np.uint32)
    closed_forms(graph, np.arange(num_nodes), terms, marks, factors)
    for node in np.flatnonzero(np.isnan(factors)):
        dense_factors(graph, np.array([node]), terms, marks, factors)
    return factors.astype(np.float32)
