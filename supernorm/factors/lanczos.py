"""Factors of large neighbourhoods from a few Lanczos steps, accepted only with a proven error bound.

The iteration starts from the constant vector and adds over nodes in fixed point, where the order of the
terms does not matter. Every number in it is therefore the same, bit for bit, for any node order.
"""

import math

import numpy as np

from supernorm.compiled import kernel
from supernorm.factors.adjacency import Adjacency, cut_neighbourhood, room_for
from supernorm.factors.bounds import (
    closed_four_walks,
    highest_link_count,
    spectral_sum_bounds,
    top_error_bound,
)
from supernorm.factors.formulas import Formula, closed_form, compiled_base_and_weight

TOLERANCE = 5e-7  # relative; rounding to float32 adds at most 6e-8

_MOST_STEPS = 20
_LARGEST_BIT_MATRIX = 4096  # tr(A⁴) costs size³ / 128 operations
_ENTRY_SCALE = 2.0**46  # a unit vector's entries sum to less than 2¹⁶ in magnitude
_PRODUCT_SCALE = 2.0**61


@kernel()
def bounded_factors(
    graph: Adjacency, nodes: np.ndarray, formula: Formula, marks: np.ndarray, factors: np.ndarray
) -> None:
    """Sets `factors[nodes]` to within `TOLERANCE`, or to NaN where that cannot be proven."""
    starts, links = room_for(graph, nodes)
    for node in nodes:
        degree = graph.offsets[node + 1] - graph.offsets[node]
        factors[node] = closed_form(formula, degree, cut_neighbourhood(graph, node, marks, starts, links))
        if math.isnan(factors[node]):
            factors[node] = _bounded_factor(formula, degree + 1, starts, links)


@kernel()
def _bounded_factor(formula: Formula, size: int, starts: np.ndarray, links: np.ndarray) -> float:
    """Takes Lanczos steps until the bounds on one factor meet. NaN if they do not."""
    edges = size - 1 + starts[size]
    base, weight = compiled_base_and_weight(formula, size, edges)
    second_moment, fourth_moment, most_links = 2.0 * edges, math.inf, size
    sharpened = False

    basis = np.empty((_MOST_STEPS + 1, size))
    for row in range(size):
        basis[0, row] = 1.0 / math.sqrt(size)
    diagonal, couplings = np.empty(_MOST_STEPS), np.empty(_MOST_STEPS)
    for step in range(_MOST_STEPS):
        _multiply(starts, links, basis[step], basis[step + 1])
        diagonal[step], couplings[step] = _orthonormalise(basis, step + 1, second_moment)
        exhausted = couplings[step] < 1e-6 * math.sqrt(second_moment)
        ritz = _tridiagonal_eigenvalues(diagonal[: step + 1], couplings, math.sqrt(second_moment))
        top_error = top_error_bound(size, ritz, couplings)
        allowed = TOLERANCE * (base / weight + ritz[0])
        psi, width = spectral_sum_bounds(
            formula, size, ritz, top_error, second_moment, fourth_moment, most_links
        )
        # The dearer bounds pay only once the largest eigenvalue is no longer the obstacle.
        if width > allowed and not sharpened and (exhausted or top_error < 0.1 * allowed):
            sharpened = True
            most_links = highest_link_count(size, starts, links)
            if size <= _LARGEST_BIT_MATRIX:
                fourth_moment = closed_four_walks(size, starts, links)
            psi, width = spectral_sum_bounds(
                formula, size, ritz, top_error, second_moment, fourth_moment, most_links
            )
        if width <= allowed:
            return base + weight * psi
        if exhausted:
            break
    return math.nan


@kernel()
def _multiply(starts: np.ndarray, links: np.ndarray, vector: np.ndarray, product: np.ndarray) -> None:
    """Sets `product` to the adjacency matrix times the unit `vector`."""
    size = len(vector)
    fixed, sums = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for row in range(size):
        fixed[row] = np.int64(vector[row] * _ENTRY_SCALE)
    for row in range(1, size):
        own, total = fixed[row], fixed[0]
        columns = links[starts[row] : starts[row + 1]]
        for slot in range(len(columns)):
            column = columns[slot]
            total += fixed[column]
            sums[column] += own
        sums[row] += total
        sums[0] += own
    for row in range(size):
        product[row] = sums[row] / _ENTRY_SCALE


@kernel()
def _dot(left: np.ndarray, right: np.ndarray, limit: float) -> float:
    """The inner product of two vectors whose norms multiply to at most `limit`."""
    scale = _PRODUCT_SCALE / limit
    total = np.int64(0)
    for row in range(len(left)):
        total += np.int64(left[row] * right[row] * scale)
    return float(total) / scale


@kernel()
def _orthonormalise(basis: np.ndarray, newest: int, second_moment: float) -> tuple[float, float]:
    """Makes `basis[newest]` orthonormal to the rows before it.

    Returns its overlap with the previous row, and the norm that remained.
    """
    vector = basis[newest]
    diagonal = 0.0
    # The last two rows take nearly all of the vector. The second sweep removes what rounding left.
    for first in (max(0, newest - 2), 0):
        for earlier in range(first, newest):
            overlap = _dot(basis[earlier], vector, math.sqrt(second_moment))
            for row in range(len(vector)):
                vector[row] -= overlap * basis[earlier, row]
            if earlier == newest - 1:
                diagonal += overlap
    rough_square = _dot(vector, vector, second_moment)
    norm = math.sqrt(_dot(vector, vector, rough_square + 1e-9 * second_moment))
    for row in range(len(vector)):
        vector[row] /= norm
    return diagonal, norm


@kernel()
def _tridiagonal_eigenvalues(diagonal: np.ndarray, couplings: np.ndarray, radius: float) -> np.ndarray:
    """The eigenvalues, all within ±`radius`, in descending order: bisection on Sturm counts."""
    count = len(diagonal)
    values, pivots, above = np.empty(count), np.empty(count), np.empty(count)
    for rank in range(count):
        values[rank] = 0.0
    for _ in range(50):
        for rank in range(count):
            pivots[rank], above[rank] = 1.0, 0.0
        for row in range(count):
            square = couplings[row - 1] * couplings[row - 1] if row else 0.0
            for rank in range(count):
                # A zero pivot counts as positive and makes the next one −∞, which is its limit.
                pivots[rank] = diagonal[row] - values[rank] - square / pivots[rank]
                above[rank] += pivots[rank] >= 0.0
        radius /= 2.0
        for rank in range(count):
            values[rank] += radius if above[rank] > rank else -radius
    return values
