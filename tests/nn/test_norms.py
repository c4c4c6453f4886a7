import copy

import numpy as np
import pytest
import torch

from supernorm.nn.layer import use_backend
from supernorm.nn.norms import build_norm
from supernorm.settings import NormSettings
from supernorm.settings.registry import NORMS
from tests.graphs import (
    BACKENDS,
    assert_all_close,
    dgl,
    noise,
    plain_batch,
    sizes_of,
    uneven_batch,
    unsettle,
    value_and_gradients,
)


def standard(h, axis=0, eps=1e-5):
    return (h - h.mean(axis, keepdim=True)) / (h.var(axis, unbiased=False, keepdim=True) + eps).sqrt()


def each_graph(graph, h, function):
    return torch.cat([function(part) for part in h.split(sizes_of(graph))])


def granola(norm, graph, h):
    ends = graph.edges.target.long(), graph.edges.source.long()
    adjacency = torch.eye(len(h), dtype=h.dtype).index_put(ends, h.new_ones(()), accumulate=True)
    z = torch.cat([h, torch.tensor(np.random.default_rng(0).normal(size=h.shape))], 1)
    for gin in norm.gnn:
        z = gin.output(batchnorm(gin.inner_norm, graph, gin.linear(adjacency @ z)).relu()).relu()
    return (1 + norm.scale(z)) * standard(h, 1) + norm.shift(z)


def batchnorm(norm, graph, h):
    return standard(h) * norm.plain.weight + norm.plain.bias


def graphnorm(norm, graph, h):
    def one(part):
        shifted = part - norm.mean_scale * part.mean(0)
        return norm.weight * shifted / (shifted.square().mean(0) + 1e-6).sqrt() + norm.bias

    return each_graph(graph, h, one)


def by_neighbourhood(graph, h):
    source, target = graph.edges.source, graph.edges.target
    near = [torch.cat([h[v], h[source[target == v]].flatten()]) for v in range(len(h))]
    return torch.stack(
        [(row - values.mean()) / (values.std() + 1e-5) for row, values in zip(h, near, strict=True)]
    )


def unitynorm(norm, graph, h):
    whole = each_graph(
        graph, h, lambda part: (part - part.mean(0)) / ((part.std(0) if len(part) > 1 else 0) + 1e-5)
    )
    parts = torch.stack([standard(h), standard(h, 1), whole, by_neighbourhood(graph, h)])
    return norm.weight * (parts * (norm.mixture / norm.mixture.sum(0))[:, None]).sum(0) + norm.bias


def groupnorm(norm, graph, h):
    shares = norm.assignment(h).softmax(1)
    weights, biases = (vector.view(3, -1) for vector in norm.batch_norm.plain.parameters())
    return h + 0.2 * sum(standard(shares[:, [g]] * h) * weights[g] + biases[g] for g in range(3))


def pairnorm(norm, graph, h):
    centred = h - h.mean(0)
    return 2.5 * centred / (1e-6 + sum(row @ row for row in centred) / len(h)).sqrt()


@pytest.mark.parametrize(
    ("settings", "reference"),
    [
        ({"name": "none"}, lambda norm, graph, h: h),
        ({"name": "batchnorm"}, batchnorm),
        ({"name": "graphnorm"}, graphnorm),
        (
            {"name": "exprenorm"},
            lambda norm, g, h: batchnorm(norm, g, each_graph(g, h, lambda x: x / len(x) ** 0.5)),
        ),
        ({"name": "unitynorm"}, unitynorm),
        ({"name": "pairnorm", "scale": 2.5}, pairnorm),
        ({"name": "nodenorm"}, lambda norm, graph, h: standard(h, 1)),
        (
            {"name": "nodenorm", "then_batchnorm": True},
            lambda norm, g, h: batchnorm(norm.after, g, standard(h, 1)),
        ),
        ({"name": "layernorm"}, lambda norm, g, h: standard(h, 1) * norm.plain.weight + norm.plain.bias),
        (
            {"name": "instancenorm"},
            lambda norm, g, h: each_graph(g, h, lambda x: standard(x, eps=1e-6)) * norm.weight + norm.bias,
        ),
        ({"name": "granola"}, granola),
        ({"name": "meannorm"}, lambda norm, graph, h: h - h.sum(0) / len(h)),
        ({"name": "groupnorm", "groups": 3, "strength": 0.2}, groupnorm),
    ],
    ids=lambda value: value["name"] if isinstance(value, dict) else "",
)
@pytest.mark.usefixtures("seeded_draws")
def test_matches_its_definition(settings, reference):
    graph, features = plain_batch(), noise(23, 5, dtype=torch.float64) + 1
    norm = unsettle(build_norm(NormSettings(**settings), 5).double(), size=0.2)
    found, expected = (
        value_and_gradients(function, features, list(norm.parameters()))
        for function in (lambda h: norm(graph, h), lambda h: reference(norm, graph, h))
    )
    assert_all_close(found, expected, 1e-9)


@pytest.mark.filterwarnings("ignore")
def test_graphnorm_and_pairnorm_match_pytorch_geometric():
    theirs = pytest.importorskip("torch_geometric.nn.norm")
    graph, features = plain_batch(), noise(23, 5)
    owner = graph.graphs.owner.long()
    found = [build_norm(NormSettings(name=name), 5)(graph, features) for name in ("graphnorm", "pairnorm")]
    assert_all_close(
        found, [theirs.GraphNorm(5, 1e-6)(features, owner), theirs.PairNorm(eps=1e-6)(features)], 1e-5
    )


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize(
    "graph", [plain_batch([1]), plain_batch([5], 0), plain_batch()], ids=["one", "bare", "batch"]
)
def test_constant_features_give_finite_gradients(name, graph):
    norm = build_norm(NormSettings(name=name), 4)
    results = value_and_gradients(
        lambda h: norm(graph, h), torch.ones(graph.num_nodes, 4), list(norm.parameters())
    )
    assert all(torch.isfinite(tensor).all() for tensor in results)


@pytest.mark.parametrize("name", NORMS)
def test_evaluation_changes_no_buffer_and_mixes_graphs_only_where_documented(name, monkeypatch):
    # Every node gets the same seeded draw, wherever it stands in a batch.
    monkeypatch.setattr("supernorm.nn.norms.granola.random_features", lambda like: noise(4).expand_as(like))
    batch, features, norm = uneven_batch(), noise(23, 4), build_norm(NormSettings(name=name), 4)
    norm(batch, features)
    before = copy.deepcopy(norm.eval().state_dict())
    alone = torch.cat(list(map(norm, dgl.unbatch(batch), features.split(batch.batch_num_nodes().tolist()))))
    assert torch.allclose(alone, norm(batch, features), atol=1e-5) == (name not in ("pairnorm", "meannorm"))
    torch.testing.assert_close(norm.state_dict(), before, rtol=0, atol=0)


def groupnorm_by_torch(norm, h):
    products = norm.assignment(h).softmax(1)[:, :, None] * h[:, None, :]
    return h + norm.strength * norm.batch_norm.plain(products.flatten(1)).view_as(products).sum(1)


def test_groupnorm_keeps_the_running_statistics_of_torchs_batchnorm():
    graph, norm = plain_batch(), unsettle(build_norm(NormSettings(name="groupnorm"), 5).double(), size=0.2)
    twin = copy.deepcopy(norm)
    for step, training in enumerate([True, True, False]):
        features = noise(23, 5, dtype=torch.float64) * (step + 1) + step
        found = norm.train(training)(graph, features)
        torch.testing.assert_close(found, groupnorm_by_torch(twin.train(training), features))
        torch.testing.assert_close(norm.state_dict(), twin.state_dict())


def test_groupnorm_resolves_over_smoothed_features_in_float32():
    graph, norm = plain_batch([500], 0), build_norm(NormSettings(name="groupnorm"), 16)
    features = torch.linspace(-30, 30, 16) + 1e-2 * noise(500, 16)
    expected = groupnorm_by_torch(copy.deepcopy(norm).double(), features.double())
    torch.testing.assert_close(norm(graph, features).double(), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("width", [5, 70])
def test_unitynorm_matches_its_definition_in_float32(width, backend):
    graph = plain_batch([9, 4, 7], 1)
    norm = unsettle(use_backend(build_norm(NormSettings(name="unitynorm"), width), backend), size=0.2)
    features, exact = noise(20, width) + 1, copy.deepcopy(norm).double()
    found = value_and_gradients(lambda h: norm(graph, h), features, list(norm.parameters()))
    expected = value_and_gradients(
        lambda h: unitynorm(exact, graph, h), features.double(), list(exact.parameters())
    )
    assert_all_close(found, expected, 5e-5)


def test_unitynorm_with_only_its_batch_part_is_batchnorm_in_training_and_after():
    graph, ours, theirs = (
        plain_batch(),
        build_norm(NormSettings(name="unitynorm"), 5),
        torch.nn.BatchNorm1d(5),
    )
    ours.mixture.data[1:] = 0
    for step, training in enumerate([True, True, False]):
        features = noise(23, 5) * (step + 1) + step
        torch.testing.assert_close(ours.train(training)(graph, features), theirs.train(training)(features))
    torch.testing.assert_close(list(ours.buffers()), list(theirs.buffers()))


@pytest.mark.parametrize("backend", BACKENDS)
def test_unitynorm_can_start_without_its_graph_part_and_still_learn_it(backend):
    settings = NormSettings(name="unitynorm", graph_weight=0)
    graph, features = plain_batch(), noise(23, 5) + 1
    norm = use_backend(build_norm(settings, 5), backend)
    output = norm(graph, features)
    parts = standard(features), standard(features, 1), by_neighbourhood(graph, features)
    torch.testing.assert_close(output, sum(parts) / 3)
    (output * features).sum().backward()
    assert norm.mixture.grad[2].abs().min() > 0


def test_unitynorm_keeps_its_mixture_from_going_negative():
    norm = build_norm(NormSettings(name="unitynorm"), 2)
    norm.mixture.data = torch.tensor([[-1.0, 2], [-3, -1], [-1, 1], [-2, 0]])
    norm.constrain()
    assert norm.mixture.tolist() == [[0, 2], [0, 0], [0, 1], [0, 0]]
    assert torch.isfinite(norm(plain_batch(), noise(23, 2))).all()


@pytest.mark.parametrize("name", ["pairnorm", "meannorm"])
def test_running_statistics_leave_training_alone_and_serve_evaluation(name):
    plain, running = (build_norm(NormSettings(name=name, running_statistics=on), 4) for on in (False, True))
    graph, batches = plain_batch(), torch.randn(12, 23, 4) + 3
    for features in batches:
        assert torch.equal(running(graph, features), plain(graph, features))
    shares = torch.tensor([0.1 * 0.9**2] * 10 + [0.1 * 0.9, 0.1])
    expected = batches[0] - shares @ batches.mean(1)
    if name == "pairnorm":
        expected = expected / (shares @ batches.var(1, correction=0).sum(1)).sqrt()
    torch.testing.assert_close(running.eval()(graph, batches[0]), expected)
