"""Shrinks a hub's neighbourhood without changing its spectrum.

Without the centre, a neighbourhood falls into components. Rotating a component into its eigenbasis
turns it into *spokes*: lone nodes, each with an eigenvalue on the diagonal and a weighted edge to the
centre. Spokes with equal eigenvalues rotate again into one spoke and others that are cut loose, whose
eigenvalues are then known. 200,000 unlinked neighbours become one spoke and 199,999 zeros.
"""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

_LARGEST_ROTATED = 64
_SAME_EIGENVALUE = 1e-11


def reduced_subgraph(
    links: scipy.sparse.csr_matrix, link_counts: np.ndarray
) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    """A matrix H and an array, such that the array and the eigenvalues of H + Hᵀ make up the spectrum.

    Args:
        links: each edge among the neighbours once, in either direction. The centre has no row.
        link_counts: the number of links at each neighbour.
    """
    # Where few neighbours can lie in small components, looking for those costs more than it saves.
    if 4 * np.count_nonzero(link_counts < _LARGEST_ROTATED) < len(link_counts):
        return _joined_to_centre(links, np.empty(0), np.empty(0)), np.empty(0)

    _, labels = connected_components(links, directed=False)
    sizes = np.bincount(labels)[labels]
    order = np.lexsort((labels, sizes))
    links, sizes = links[order][:, order], sizes[order]
    values, squared_weights = [np.empty(0)], [np.empty(0)]
    for size in np.unique(sizes[sizes <= _LARGEST_ROTATED]):
        first, end = np.searchsorted(sizes, [size, size + 1])
        eigenvalues, eigenvectors = np.linalg.eigh(_diagonal_blocks(links[first:end, first:end], size))
        values.append(eigenvalues.ravel())
        squared_weights.append(eigenvectors.sum(axis=1).ravel() ** 2)

    spokes, weights, known = _merged_spokes(np.concatenate(values), np.concatenate(squared_weights))
    rotated = len(spokes) + len(known)
    return _joined_to_centre(links[rotated:, rotated:], spokes, weights), known


def _diagonal_blocks(links: scipy.sparse.csr_matrix, size: int) -> np.ndarray:
    """The adjacency matrices of consecutive components of `size` nodes each."""
    rows, columns = links.nonzero()
    blocks = np.zeros((links.shape[0] // size, size, size))
    blocks[rows // size, rows % size, columns % size] = 1.0
    return blocks + blocks.transpose(0, 2, 1)


def _merged_spokes(
    values: np.ndarray, squared_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct eigenvalues, the weight of each one's merged spoke, and the repeats."""
    order = np.argsort(values)
    values = values[order]
    is_new = np.diff(values, prepend=-np.inf) > _SAME_EIGENVALUE
    weights = np.sqrt(np.add.reduceat(squared_weights[order], np.flatnonzero(is_new)))
    return values[is_new], weights, values[~is_new]


def _joined_to_centre(
    links: scipy.sparse.csr_matrix, spokes: np.ndarray, weights: np.ndarray
) -> scipy.sparse.csr_matrix:
    """H for the nodes of `links`, then the spokes, then the centre."""
    plain, centre = links.shape[0], links.shape[0] + len(spokes)
    values = np.concatenate([links.data, spokes / 2, np.ones(plain), weights])
    columns = np.concatenate([links.indices, np.arange(plain, centre), np.arange(centre)])
    starts = np.concatenate([links.indptr, links.nnz + 1 + np.arange(len(spokes)), [len(values)]])
    return scipy.sparse.csr_matrix((values, columns, starts), shape=(centre + 1, centre + 1))
