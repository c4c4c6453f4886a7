"""`edge_factors` against a dense float64 eigensolver, for each of its methods."""

import json
import math
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from threadpoolctl import threadpool_limits

from supernorm.errors import InputError
from supernorm.factors import bounds, compute, sparse
from supernorm.factors.adjacency import checked_edges, cut_neighbourhood, room_for, simple_graph
from supernorm.factors.compute import FORMULAS, check_options, edge_factors
from supernorm.factors.formulas import Formula
from supernorm.factors.lanczos import TOLERANCE, bounded_factors

GOLDEN = json.loads((Path(__file__).parents[1] / "golden" / "factors.json").read_text())
POWERS = [1e-6, 0.01, 0.09, 0.5, 0.99]


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    with threadpool_limits(1, "blas"):
        yield


def factor_from_spectrum(eigenvalues, edges, p, formula):
    size = len(eigenvalues)
    if size == 1:
        return 1.0
    density, powers = 2 * edges / (size * (size - 1)), p ** np.arange(size)
    if formula == "paper":
        return density + size * p + np.sort(eigenvalues)[::-1] @ powers * p**2
    return density * size**2 + np.sort(np.abs(eigenvalues))[::-1] @ powers * p + size * p**2


def subgraph_spectrum(matrix, node):
    members = np.append(np.flatnonzero(matrix[node]), node)
    subgraph = matrix[np.ix_(members, members)]
    return np.linalg.eigvalsh(subgraph), subgraph.sum() / 2


def factors_of(matrix, p=0.01, formula="released"):
    return edge_factors(*np.nonzero(matrix), len(matrix), p, formula)


def graph_of(matrix):
    return simple_graph(*checked_edges(*np.nonzero(matrix), len(matrix)), len(matrix))


def first_factor(method, matrix, p, formula):
    """What one method makes of node 0, in float64."""
    factors, marks = np.empty(len(matrix)), np.zeros(len(matrix), np.uint32)
    method(graph_of(matrix), np.array([0]), Formula(p, formula == "paper"), marks, factors)
    assert not marks.any()
    return factors[0]


def cone(*parts):
    """Node 0, joined to every node of the given graphs."""
    blocks = [nx.to_numpy_array(part) if isinstance(part, nx.Graph) else part for part in parts]
    matrix = scipy.linalg.block_diag(0.0, *blocks)
    matrix[0, 1:] = matrix[1:, 0] = 1
    return matrix


def random_matrix(random, size, density):
    upper = np.triu(random.random((size, size)) < density, 1)
    return (upper | upper.T).astype(float)


def shuffled(matrix, random):
    """The same graph with every node but the first renumbered."""
    order = np.append(0, 1 + random.permutation(len(matrix) - 1))
    return matrix[np.ix_(order, order)]


def awkward_cones(size, seed):
    """Neighbourhoods of about `size` nodes, most with repeated or hidden extreme eigenvalues."""
    random = np.random.default_rng(seed)
    third = random_matrix(random, size // 3, random.uniform(0.1, 0.9))
    half = random_matrix(random, size // 2, 0.3)
    clique = 1 - np.eye(size // 4)
    almost_clique = 1 - np.eye(size)
    almost_clique[0, 1] = almost_clique[1, 0] = 0
    return {
        "equal cliques": cone(*[clique] * 4),
        "triangles": cone(*[1 - np.eye(2)] * (size // 2)),
        "clique and leaves": cone(clique, np.zeros((size, size))),
        "almost a clique": cone(almost_clique),
        "three copies": cone(third, third, third),
        "complete bipartite": cone(np.kron(1 - np.eye(2), np.ones((size // 2, size // 2)))),
        "bipartite copies": cone(*[np.kron(1 - np.eye(2), half[: size // 4, : size // 4])] * 2),
        "mirrored bipartite": cone(np.kron(1 - np.eye(2), half)),
        "regular": cone(nx.random_regular_graph(6, size, seed)),
        "wheel": cone(nx.cycle_graph(size)),
        "stars": cone(*[nx.star_graph(size // 3)] * 3),
        "sparse": cone(random_matrix(random, size, 1.5 / size)),
        "dense": cone(random_matrix(random, size, 0.5)),
        "scale-free": cone(nx.barabasi_albert_graph(size, 4, seed)),
    }


@pytest.mark.parametrize("name", GOLDEN)
def test_released_values(name):
    case = GOLDEN[name]
    factors = edge_factors(*np.array(case["undirected_edges"]).T, case["num_nodes"])
    assert factors.dtype == np.float32
    np.testing.assert_allclose(factors, case["factors"], rtol=1e-6)


def test_paper_formula_by_hand():
    # A triangle has density 1 and the eigenvalues 2, −1, −1.
    assert factors_of(1 - np.eye(3), 0.5, "paper").tolist() == [1 + 1.5 + (2 - 0.5 - 0.25) / 4] * 3


@pytest.mark.parametrize(("size", "density"), [(40, 0.05), (25, 0.4), (12, 1.0), (70, 1.0), (130, 0.55)])
def test_every_node_of_a_random_graph(size, density):
    matrix = random_matrix(np.random.default_rng(size), size, density)
    spectra = [subgraph_spectrum(matrix, node) for node in range(size)]
    for formula in FORMULAS:
        for p in [1e-300, *POWERS, 1 - 1e-15]:
            expected = [factor_from_spectrum(*spectrum, p, formula) for spectrum in spectra]
            np.testing.assert_allclose(factors_of(matrix, p, formula), expected, rtol=1e-6)


@pytest.mark.parametrize("size", [12, 72])
def test_repeated_eigenvalues(size):
    for name, matrix in awkward_cones(size, seed=size).items():
        spectrum = subgraph_spectrum(matrix, 0)
        for formula in FORMULAS:
            for p in POWERS:
                expected = factor_from_spectrum(*spectrum, p, formula)
                assert factors_of(matrix, p, formula)[0] == pytest.approx(expected, rel=1e-6), (name, p)


@pytest.mark.parametrize("size", [64, 150, 400])
def test_lanczos_keeps_its_bound_and_ignores_the_node_order(size):
    random, accepted = np.random.default_rng(size), 0
    for name, matrix in awkward_cones(size, seed=size).items():
        spectrum, other = subgraph_spectrum(matrix, 0), shuffled(matrix, random)
        for formula in FORMULAS:
            for p in [0.001, 0.003, 0.01, 0.03, 0.09, 0.5]:
                factor = first_factor(bounded_factors, matrix, p, formula)
                np.testing.assert_equal(first_factor(bounded_factors, other, p, formula), factor)
                if not math.isnan(factor):
                    accepted += 1
                    expected = factor_from_spectrum(*spectrum, p, formula)
                    assert factor == pytest.approx(expected, rel=TOLERANCE), (name, formula, p)
    assert accepted > 40


def test_traces_and_link_counts():
    matrix = cone(random_matrix(np.random.default_rng(0), 150, 0.2))
    graph = graph_of(matrix)
    starts, links = room_for(graph, np.array([0]))
    assert cut_neighbourhood(graph, 0, np.zeros(151, np.uint32), starts, links) == matrix[1:, 1:].sum() / 2
    assert bounds.closed_four_walks(151, starts, links) == np.linalg.matrix_power(matrix, 4).trace()
    assert bounds.highest_link_count(151, starts, links) == matrix[1:, 1:].sum(axis=0).max()


def test_reduction_and_block_lanczos(monkeypatch):
    iterated, iterate = [], sparse.extreme_ritz_values

    def counted(half, count, both_ends):
        iterated.append(count)
        return iterate(half, count, both_ends)

    monkeypatch.setattr(sparse, "extreme_ritz_values", counted)
    random = np.random.default_rng(0)
    for name, matrix in awkward_cones(480, seed=1).items():
        spectrum, other = subgraph_spectrum(matrix, 0), shuffled(matrix, random)
        for formula in FORMULAS:
            for p in [0.01, 0.09, 0.99]:
                factor = first_factor(sparse.sparse_factors, matrix, p, formula)
                assert factor == pytest.approx(factor_from_spectrum(*spectrum, p, formula), rel=5e-7), name
                if p == 0.09:
                    again = first_factor(sparse.sparse_factors, other, p, formula)
                    assert compute.as_stored(again) == compute.as_stored(factor), name
    assert len(iterated) > 30
    assert max(iterated) > 3


def hub_edges(leaves, links):
    spokes = np.stack([np.zeros(leaves, np.int64), np.arange(1, leaves + 1)])
    return np.concatenate([spokes, links], axis=1)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("p", [0.01, 0.5, 0.99])
def test_hub_with_few_links(p, formula):
    leaves, linked = 200_000, 300
    core = cone(random_matrix(np.random.default_rng(0), linked, 0.005), np.zeros((1, 1)))
    source, target = hub_edges(leaves, 1 + np.array(np.nonzero(np.triu(core[1:, 1:]))))
    core[0, -1] = core[-1, 0] = math.sqrt(leaves - linked)  # all other leaves act as this one
    eigenvalues = np.append(np.linalg.eigvalsh(core), np.zeros(leaves + 1 - len(core)))
    factors = edge_factors(source, target, leaves + 1, p, formula)
    assert factors[0] == pytest.approx(factor_from_spectrum(eigenvalues, len(source), p, formula), rel=1e-6)


def wheel_edges(rim):
    nodes = np.arange(rim)
    return hub_edges(rim, 1 + np.stack([nodes, (nodes + 1) % rim]))


@pytest.mark.parametrize(("p", "formula"), [(0.01, "released"), (0.01, "paper"), (0.3, "paper")])
def test_large_wheel_whose_eigenvalues_crowd_together(p, formula):
    rim = 5000
    waves = 2 * np.cos(2 * np.pi * np.arange(1, rim) / rim)
    eigenvalues = np.append(waves, [1 + math.sqrt(1 + rim), 1 - math.sqrt(1 + rim)])
    factor = edge_factors(*wheel_edges(rim), rim + 1, p, formula)[0]
    assert factor == pytest.approx(factor_from_spectrum(eigenvalues, 2 * rim, p, formula), rel=1e-6)


def test_hub_that_would_exhaust_the_memory_is_refused():
    with pytest.raises(InputError, match=r"100,000 neighbours.*smaller p"):
        edge_factors(*wheel_edges(100_000), 100_001, 0.999)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("p", [0.01, 0.5])
def test_node_order_threads_and_other_graphs_change_nothing(p, formula, monkeypatch, two_threads):
    random = np.random.default_rng(0)
    graphs = [random_matrix(random, 120, 0.6), *awkward_cones(16, seed=0).values()]
    union = scipy.linalg.block_diag(*graphs)
    order = random.permutation(len(union))
    monkeypatch.setattr(compute, "_PART_COST", 5000)
    together = factors_of(union[np.ix_(order, order)], p, formula)
    monkeypatch.undo()
    torch.set_num_threads(1)
    alone = np.concatenate([factors_of(matrix, p, formula) for matrix in graphs])
    np.testing.assert_array_equal(together, alone[order])


def test_value_midway_between_two_floats_rounds_one_way():
    midway = 1 + 2.0**-24
    assert len(set(compute.as_stored([midway - 1e-14, midway, midway + 1e-14]).tolist())) == 1


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_direction_repeats_and_loops_are_ignored(dtype):
    edges = np.random.default_rng(0).integers(30, size=(400, 2)).astype(dtype)
    edges.flags.writeable = False
    matrix = np.zeros((31, 31))
    matrix[edges[:, 0], edges[:, 1]] = matrix[edges[:, 1], edges[:, 0]] = 1
    np.fill_diagonal(matrix, 0)
    np.testing.assert_array_equal(edge_factors(edges[:, 0], edges[:, 1], 31), factors_of(matrix))


def test_callers_arrays_stay_as_they_were():
    source, target = np.array([2, 0], np.int32), np.array([1, 1], np.int32)
    edge_factors(source, target, 3)
    assert source.flags.writeable
    assert (source.tolist(), target.tolist()) == ([2, 0], [1, 1])


@pytest.mark.parametrize("num_nodes", [0, 3])
def test_no_edges(num_nodes):
    assert edge_factors(np.array([]), np.array([]), num_nodes).tolist() == [1.0] * num_nodes


@pytest.mark.parametrize("p", [0, 1, -0.1, 1.5, math.nan, math.inf, True, False, np.True_, "0.01", None])
def test_bad_p(p):
    with pytest.raises(InputError, match="above 0 and below 1"):
        check_options(p, "released")


@pytest.mark.parametrize("formula", ["Paper", None, ["paper"]])
def test_bad_formula(formula):
    with pytest.raises(InputError, match="released, paper"):
        check_options(0.01, formula)


@pytest.mark.parametrize(
    ("source", "target", "num_nodes", "message"),
    [
        ([0], [3], 3, "target holds the node id 3"),
        ([-1], [0], 3, "source holds the node id -1"),
        ([2**32], [1], 3, "node id 4294967296"),
        ([0.0], [1.0], 3, "integer node ids"),
        ([0, 1], [1], 3, "equally long"),
        ([[0]], [[1]], 3, "flat"),
        ([], [], -1, "num_nodes"),
        ([0], [1], 2.0, "num_nodes"),
    ],
)
def test_bad_edges(source, target, num_nodes, message):
    with pytest.raises(InputError, match=message):
        edge_factors(np.array(source), np.array(target), num_nodes)


def test_different_subgraphs_can_share_a_factor():
    cospectral = [nx.Graph(map(tuple, edges.split())) for edges in ("01 03 04 12 36 45", "01 05 12 23 34 45")]
    cospectral[1].add_node("6")
    for formula in FORMULAS:
        assert len({factors_of(cone(graph), 0.5, formula)[0] for graph in cospectral}) == 1
    rook, shrikhande = cone(nx.cycle_graph(3), nx.cycle_graph(3)), cone(nx.cycle_graph(6))
    assert factors_of(rook, 0.5)[0] == factors_of(shrikhande, 0.5)[0]
    assert factors_of(rook, 0.5, "paper")[0] != factors_of(shrikhande, 0.5, "paper")[0]
    assert len({factors_of(cone(graph))[0] for graph in nx.graph_atlas_g()[1:]}) == 1180
