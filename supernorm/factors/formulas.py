"""The two formulas of the factor, and their closed forms for stars and cliques.

Both formulas are `base + weight · ψ`, where ψ = Σ s_k p^k runs over a sorted spectrum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from supernorm.compiled import kernel
from supernorm.factors.adjacency import Adjacency, cut_neighbourhood, room_for

# Tidy inputs, such as p = 0.5 with whole eigenvalues, can land exactly between two float32 numbers,
# where rounding noise would pick the side. Scaling by this first moves the boundary off such values.
_TIE_BREAK = 1.0 + math.pi * 1e-11


class Formula(NamedTuple):
    """`signed` selects the paper's formula, which keeps the signs of the eigenvalues."""

    p: float
    signed: bool


def base_and_weight(formula: Formula, size: int, edges: Any) -> tuple[Any, float]:
    """The factor's part that ignores the spectrum, and the weight of ψ. `edges` may be an array."""
    p = formula.p
    density = 2.0 * edges / (size * (size - 1.0))
    if formula.signed:
        return density + size * p, p * p
    return density * size * size + size * p * p, p


compiled_base_and_weight = kernel()(base_and_weight)


def spectral_sum(formula: Formula, eigenvalues: np.ndarray, count: int | None = None) -> np.ndarray:
    """ψ, or its first `count` terms, over the last axis of `eigenvalues`, which may come in any order."""
    terms = np.sort(eigenvalues if formula.signed else np.abs(eigenvalues))[..., ::-1][..., :count]
    return (terms * formula.p ** np.arange(terms.shape[-1])).sum(axis=-1)


def as_stored(factors: Any) -> np.ndarray:
    """Rounds float64 factors to float32."""
    return (np.asarray(factors) * _TIE_BREAK).astype(np.float32)


@kernel()
def closed_form(formula: Formula, degree: int, links: int) -> float:
    """The factor of a node with `links` edges among its neighbours, or NaN where that is not enough."""
    p = formula.p
    if degree == 0:
        return 1.0
    if links == 0:  # a star: √degree, zeros, −√degree
        psi = math.sqrt(degree) * (1.0 - math.pow(p, float(degree)) if formula.signed else 1.0 + p)
    elif 2 * links == degree * (degree - 1):  # a clique: degree, then −1 that many times
        ones = -p * math.expm1(degree * math.log(p)) / (1.0 - p)
        psi = degree - ones if formula.signed else degree + ones
    else:
        return math.nan
    base, weight = compiled_base_and_weight(formula, degree + 1, degree + links)
    return base + weight * psi


@kernel()
def closed_forms(
    graph: Adjacency, nodes: np.ndarray, formula: Formula, marks: np.ndarray, factors: np.ndarray
) -> None:
    """Sets `factors[nodes]` to their closed forms, or to NaN."""
    starts, links = room_for(graph, nodes)
    for node in nodes:
        degree = graph.offsets[node + 1] - graph.offsets[node]
        count = cut_neighbourhood(graph, node, marks, starts, links) if degree > 1 else 0
        factors[node] = closed_form(formula, degree, count)
