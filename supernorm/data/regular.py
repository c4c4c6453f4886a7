"""The demo's dataset: regular graphs that 1-WL cannot tell apart, labelled by their triangles."""

from collections.abc import Iterator

import numpy as np

from supernorm.data.catalog import Facts
from supernorm.data.dataset import Dataset
from supernorm.data.edges import pack
from supernorm.data.splits import stratified_split

NODES, DEGREE = 20, 4
FEW_TRIANGLES, MANY_TRIANGLES = 2, 6
GRAPHS, VALID_SHARE, TEST_SHARE = 800, 1 / 8, 1 / 2


def regular_graphs(facts: Facts) -> Dataset:
    """Equally many graphs with few triangles (label 0) and with many (label 1), no two isomorphic."""
    classes: tuple[dict[bytes, np.ndarray], ...] = ({}, {})
    for pairs in _random_regular_graphs(np.random.RandomState(0)):
        adjacency = np.zeros((NODES, NODES), np.int64)
        adjacency[pairs[:, 0], pairs[:, 1]] = adjacency[pairs[:, 1], pairs[:, 0]] = 1
        walks = adjacency @ adjacency @ adjacency
        triangles = walks.trace() // 6
        chosen = classes[int(triangles >= MANY_TRIANGLES)]
        if not FEW_TRIANGLES < triangles < MANY_TRIANGLES and len(chosen) < GRAPHS // 2:
            # Isomorphic graphs have the same numbers of closed walks of length 6 at their nodes.
            chosen.setdefault(np.sort((walks * walks).sum(axis=1)).tobytes(), pairs)
        if sum(map(len, classes)) == GRAPHS:
            break
    graphs = np.stack([pairs for both in zip(*(c.values() for c in classes), strict=True) for pairs in both])
    labels = np.arange(GRAPHS) % 2
    return pack(
        facts,
        np.full(GRAPHS, NODES),
        (graphs + NODES * np.arange(GRAPHS)[:, None, None]).reshape(-1, 2),
        labels=labels.astype(np.float32)[:, None],
        splits=stratified_split(labels, VALID_SHARE, TEST_SHARE),
    )


def _random_regular_graphs(random: np.random.RandomState) -> Iterator[np.ndarray]:
    """The pairing model: matches edge ends at random, and keeps the graphs without loops or repeats."""
    while True:
        ends = random.rand(4096, NODES * DEGREE).argsort(axis=1) // DEGREE
        pairs = ends.reshape(len(ends), -1, 2)
        pairs = np.sort(pairs[(pairs[..., 0] != pairs[..., 1]).all(axis=1)], axis=2)
        keys = np.sort(pairs[..., 0] * NODES + pairs[..., 1], axis=1)
        yield from pairs[np.diff(keys, axis=1).all(axis=1)]
