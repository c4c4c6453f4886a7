"""Factors of large neighbourhoods for which many eigenvalues matter, or the bounds are too loose."""

import numpy as np
import scipy.sparse

from supernorm.errors import InputError
from supernorm.factors.adjacency import Adjacency, cut_neighbourhood, room_for
from supernorm.factors.block_lanczos import BASIS_BLOCKS, extreme_ritz_values
from supernorm.factors.formulas import Formula, as_stored, base_and_weight, spectral_sum
from supernorm.factors.reduction import reduced_subgraph

_TAIL_TOLERANCE = 2e-7  # relative size of the terms of ψ that are left out
_RESIDUAL_TOLERANCE = 3e-7  # relative effect of the residuals on the other terms
_PATIENT_CYCLES = 10  # up to here the iteration also waits for the last float32 digit to settle
_ALWAYS_DENSE = 400
_MOST_BYTES = 8 << 30


def sparse_factors(
    graph: Adjacency, nodes: np.ndarray, formula: Formula, marks: np.ndarray, factors: np.ndarray
) -> None:
    """Sets `factors[nodes]`."""
    starts, columns = room_for(graph, nodes)
    for node in nodes:
        degree = int(graph.offsets[node + 1] - graph.offsets[node])
        count = cut_neighbourhood(graph, node, marks, starts, columns)
        links = (np.ones(count), columns[:count].astype(np.int32) - 1, starts[1 : degree + 2])
        factors[node] = _sparse_factor(formula, scipy.sparse.csr_matrix(links, shape=(degree, degree)))


def _sparse_factor(formula: Formula, links: scipy.sparse.csr_matrix) -> float:
    """Reduces one subgraph, then solves it densely or by iteration, whichever is cheaper."""
    degree = links.shape[0]
    size, edges = degree + 1, degree + links.nnz
    base, weight = base_and_weight(formula, size, edges)
    link_counts = np.diff(links.indptr) + np.bincount(links.indices, minlength=degree)
    half, known = reduced_subgraph(links, link_counts)
    count = _terms_needed(formula, size, edges, int(link_counts.max()))

    rows = half.shape[0]
    dense = rows <= max(_ALWAYS_DENSE, 3 * BASIS_BLOCKS * count)
    needed_bytes = 8 * rows * (2 * rows if dense else BASIS_BLOCKS * count)
    if needed_bytes > _MOST_BYTES:
        raise InputError(
            f"With p={formula.p}, the factor of a node with {degree:,} neighbours and {links.nnz:,} edges "
            f"among them depends on {count:,} eigenvalues, which take {needed_bytes / 2**30:.0f} GiB to "
            "find. Use a smaller p."
        )
    if dense:
        eigenvalues = np.linalg.eigvalsh((half + half.T).toarray())
        return base + weight * float(spectral_sum(formula, np.concatenate([eigenvalues, known])))

    cycles = enumerate(extreme_ritz_values(half, count, both_ends=not formula.signed), start=1)
    while True:
        cycle, (ritz, residuals) = next(cycles)
        terms = ritz if formula.signed else np.abs(ritz)
        low, high = (
            base + weight * float(spectral_sum(formula, np.concatenate([values, known]), count))
            for values in (terms, terms + residuals)
        )
        # Once both ends round alike, the result no longer depends on the start, nor on the node order.
        if as_stored(low) == as_stored(high):
            return low
        if cycle >= _PATIENT_CYCLES and high - low <= _RESIDUAL_TOLERANCE * low:
            return low


def _terms_needed(formula: Formula, size: int, edges: int, most_links: int) -> int:
    """How many terms of ψ bring the factor within `_TAIL_TOLERANCE`, whatever the spectrum.

    The squared eigenvalues sum to 2 · edges, and only the first and last can exceed `most_links`.
    """
    ranks = np.arange(size)
    at_least_as_large = np.minimum(ranks + 1, size - ranks) if formula.signed else ranks + 1
    limits = np.sqrt(2.0 * edges / at_least_as_large)
    inner = slice(1, -1) if formula.signed else slice(2, None)
    limits[inner] = np.minimum(limits[inner], most_links)
    tails = np.cumsum((limits * formula.p**ranks)[::-1])
    base, weight = base_and_weight(formula, size, edges)
    return max(1, int(np.count_nonzero(weight * tails > _TAIL_TOLERANCE * base)))
