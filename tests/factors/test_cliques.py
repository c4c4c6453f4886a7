import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from supernorm.errors import InputError
from supernorm.factors.cliques import edge_clique_counts


def listed_counts(source, target, largest):
    graph = nx.Graph((u, v) for u, v in zip(source, target, strict=True) if u != v)
    found = Counter(
        (frozenset(pair), len(clique))
        for clique in itertools.takewhile(lambda c: len(c) <= largest, nx.enumerate_all_cliques(graph))
        for pair in itertools.combinations(clique, 2)
    )
    return [
        [found[frozenset(edge), size] for size in range(3, largest + 1)]
        for edge in zip(source, target, strict=True)
    ]


@pytest.mark.parametrize("largest", [3, 4, 5, 7])
@pytest.mark.parametrize(("nodes", "edges"), [(12, 120), (30, 300), (90, 1500)])
def test_counts_equal_those_of_listing_every_clique(nodes, edges, largest, two_threads):
    source, target = np.random.default_rng(nodes).integers(nodes, size=(2, edges))  # with loops and repeats
    counts = edge_clique_counts(source, target, nodes + 1, largest)
    assert counts.dtype == np.int64
    assert counts.tolist() == listed_counts(source, target, largest)


def test_complete_graph():
    counts = edge_clique_counts(*np.triu_indices(20, 1), 20)
    assert (counts == [math.comb(18, 1), math.comb(18, 2), math.comb(18, 3)]).all()


def test_two_joined_hubs():
    leaves = np.arange(2, 50_002)
    source = np.concatenate([[0], np.zeros_like(leaves), np.ones_like(leaves)])
    counts = edge_clique_counts(source, np.concatenate([[1], leaves, leaves]), 50_002)
    assert counts[0].tolist() == [50_000, 0, 0]
    assert (counts[1:] == [1, 0, 0]).all()


def test_no_edges_and_only_loops():
    nothing = np.empty(0, np.int64)
    assert edge_clique_counts(nothing, nothing, 0).shape == (0, 3)
    assert edge_clique_counts(np.array([1]), np.array([1]), 2).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("largest", [2, 4.0, True, None])
def test_bad_clique_size(largest):
    with pytest.raises(InputError, match="largest"):
        edge_clique_counts(np.array([0]), np.array([1]), 2, largest)


def test_node_out_of_range():
    with pytest.raises(InputError, match="node id 2"):
        edge_clique_counts(np.array([0]), np.array([2]), 2)
