"""Factors from whole spectra, by LAPACK's dense symmetric eigensolver."""

import numpy as np

from supernorm.compiled import kernel
from supernorm.factors.adjacency import Adjacency, cut_neighbourhood, room_for
from supernorm.factors.formulas import Formula, base_and_weight, spectral_sum


def dense_factors(
    graph: Adjacency, nodes: np.ndarray, formula: Formula, marks: np.ndarray, factors: np.ndarray
) -> None:
    """Sets `factors[nodes]`, with one call of the solver for all nodes of the same degree."""
    sizes = graph.offsets[nodes + 1] - graph.offsets[nodes] + 1
    for size in set(sizes.tolist()):
        members = nodes[sizes == size]
        matrices = np.zeros((len(members), size, size))
        edges = np.empty(len(members), np.int64)
        _fill_matrices(graph, members, marks, matrices, edges)
        base, weight = base_and_weight(formula, size, edges)
        factors[members] = base + weight * spectral_sum(formula, np.linalg.eigvalsh(matrices))


@kernel()
def _fill_matrices(
    graph: Adjacency, nodes: np.ndarray, marks: np.ndarray, matrices: np.ndarray, edges: np.ndarray
) -> None:
    """Writes each node's subgraph into its zeroed adjacency matrix, and counts its edges."""
    starts, links = room_for(graph, nodes)
    size = matrices.shape[1]
    for index in range(len(nodes)):
        edges[index] = size - 1 + cut_neighbourhood(graph, nodes[index], marks, starts, links)
        for row in range(1, size):
            matrices[index, row, 0] = matrices[index, 0, row] = 1.0
            for slot in range(starts[row], starts[row + 1]):
                matrices[index, row, links[slot]] = matrices[index, links[slot], row] = 1.0
