import itertools

import networkx as nx
import numpy as np
import pytest

from supernorm.data import load_dataset
from supernorm.data.prepared import clique_codes, factors_of, fields_of, overlap_weights
from supernorm.errors import InputError
from supernorm.factors.compute import edge_factors
from supernorm.settings import FactorSettings
from tests.specs import tiny


@pytest.fixture(scope="module")
def social():
    dataset = load_dataset("imdb-binary", generated=True)
    return dataset, nx.Graph(zip(dataset.source.tolist(), dataset.target.tolist(), strict=True))


def test_gsn_codes_follow_their_definition(social):
    dataset, graph = social

    def cliques(u, v, size):
        common = set(graph[u]) & set(graph[v])
        groups = itertools.combinations(common, size - 2)
        return sum(
            all(graph.has_edge(*pair) for pair in itertools.combinations(group, 2)) for group in groups
        )

    blocks = [np.ones((dataset.num_nodes, 1))]
    for size in (3, 4, 5):
        counts = [cliques(u, v, size) for u, v in zip(dataset.source, dataset.target, strict=True)]
        values = sorted(set(counts))
        blocks.append(np.zeros((dataset.num_nodes, len(values))))
        for node, count in zip(dataset.target, counts, strict=True):
            blocks[-1][node, values.index(count)] += 1
    assert np.array_equal(clique_codes(dataset), np.hstack(blocks))


def test_graphsnn_weights_follow_their_definition(social):
    dataset, graph = social

    def omega(v, u):
        shared = graph.subgraph({v, *graph[v]} & {u, *graph[u]})
        return shared.size() * len(shared) ** 2 / (len(shared) * (len(shared) - 1))

    edges = list(zip(dataset.source, dataset.target, strict=True))[:300]
    expected = [omega(v, u) / sum(omega(v, other) for other in graph[v]) for u, v in edges]
    assert overlap_weights(dataset)[:300] == pytest.approx(expected, rel=1e-6)


def test_the_control_factors(social):
    dataset, graph = social
    real, constant, shuffled, degree = (
        factors_of(dataset, FactorSettings(source=source), 0)
        for source in ("subgraph", "constant", "shuffled", "degree")
    )
    training = np.concatenate(
        [real[slice(*dataset.node_offsets[g : g + 2])] for g in dataset.splits["train"]]
    )
    assert constant == pytest.approx(np.full(len(real), training.mean()), rel=1e-6)
    assert sorted(shuffled) == sorted(real)
    assert (shuffled != real).mean() > 0.5
    assert degree.tolist() == [graph.degree[node] if node in graph else 1 for node in range(len(real))]


def test_cached_factors_are_kept_apart_by_their_settings(social):
    dataset = social[0]
    for p, formula in [(0.01, "released"), (0.05, "released"), (0.05, "paper"), (0.01, "released")]:
        expected = edge_factors(dataset.source, dataset.target, dataset.num_nodes, p, formula)
        assert np.array_equal(factors_of(dataset, FactorSettings(p=p, formula=formula), 0), expected)


def test_link_factors_come_from_the_training_edges_alone():
    dataset = load_dataset("ogbl-collab", generated=True)
    found = factors_of(dataset, FactorSettings(), 0)
    everything = np.concatenate([dataset.splits[split] for split in ("train", "valid", "test")])
    assert np.array_equal(found, edge_factors(*dataset.splits["train"].T, dataset.num_nodes))
    assert not np.array_equal(found, edge_factors(*everything.T, dataset.num_nodes))


def test_edge_features_that_a_dataset_lacks_are_refused(social):
    with pytest.raises(InputError, match="no edge features"):
        fields_of(social[0], tiny("imdb-binary", model__edge_features=True))
