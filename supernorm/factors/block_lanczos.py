"""The extreme eigenvalues of a sparse symmetric matrix, with their multiplicities.

Lanczos from one vector sees a repeated eigenvalue once. From a random block of k vectors it sees up to
k copies, which is all that the first k terms of ψ can hold.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

_STEPS_PER_CYCLE = 16
BASIS_BLOCKS = _STEPS_PER_CYCLE + 4  # the basis holds this many vectors per wanted eigenvalue


def extreme_ritz_values(
    half: scipy.sparse.csr_matrix, count: int, both_ends: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields ever better Ritz values of `half + half.T`, and their residual norms, without end.

    They are the `count` largest and, with `both_ends`, the `count` smallest. The matrix must have well
    over `BASIS_BLOCKS * count` rows.
    """
    size, other_half = half.shape[0], half.T
    random = np.random.default_rng(0)
    basis = np.empty((BASIS_BLOCKS * count, size))
    projected = np.zeros((len(basis), len(basis)))  # only its upper triangle is read
    block = _orthonormal(random.standard_normal((size, count)), basis[:0])
    filled = 0
    while True:
        for _ in range(_STEPS_PER_CYCLE):
            newest = slice(filled, filled + count)
            basis[newest] = block.T
            filled += count
            remainder = half @ block + other_half @ block
            projected[:filled, newest] = basis[:filled] @ remainder
            # A trace of noise supplies fresh directions once the Krylov space is used up.
            noise = 1e-13 * max(1.0, float(np.linalg.norm(remainder))) / np.sqrt(size)
            remainder -= basis[:filled].T @ projected[:filled, newest]
            block = _orthonormal(remainder + random.uniform(-noise, noise, block.shape), basis[:filled])

        values, vectors = np.linalg.eigh(projected[:filled, :filled], UPLO="U")
        wanted = _ends(filled, count, both_ends)
        yield values[wanted], np.linalg.norm(block.T @ remainder @ vectors[newest, wanted], axis=0)

        kept = _ends(filled, 2 * count, both_ends)
        basis[: len(kept)] = vectors[:, kept].T @ basis[:filled]
        filled = len(kept)
        projected[:filled, :filled] = np.diag(values[kept])


def _ends(length: int, count: int, both: bool) -> np.ndarray:
    """The last `count` indices below `length` and, with `both`, the first `count`."""
    return np.concatenate([np.arange(count if both else 0), np.arange(length - count, length)])


def _orthonormal(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span `columns`, less their small overlap with the rows of `basis`."""
    columns = np.linalg.qr(columns)[0]
    return np.linalg.qr(columns - basis.T @ (basis @ columns))[0]
