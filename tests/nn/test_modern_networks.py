"""The parts that the paper's networks lack, against the same networks written with PyG's layers."""

import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional

from supernorm.errors import InputError
from supernorm.graph.batch import GraphBatch
from supernorm.nn.layer import use_backend
from supernorm.nn.networks import GraphNetwork, NodeNetwork, network_for
from supernorm.nn.parameter_budget import closest_width
from supernorm.nn.sizes import Sizes
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import BACKENDS, assert_all_close, noise, plain_batch, unsettle, value_and_gradients
from tests.specs import custom

BATCHNORM = NormSettings(name="batchnorm")
CALM = {"layers": 3, "width": 6, "dropout": 0, "input_dropout": 0, "head_dropout": 0}


@pytest.fixture
def pyg():
    return pytest.importorskip("torch_geometric.nn")


def batchnorm(norm, hidden):
    return functional.batch_norm(hidden, None, None, norm.plain.weight, norm.plain.bias, True)


def ends_of(graph):
    return torch.stack([graph.edges.source, graph.edges.target]).long()


def assert_computes(network, backend, graph, reference):
    use_backend(unsettle(network, size=0.2), backend)
    features = noise(graph.num_nodes, 5)
    found = value_and_gradients(lambda x: network(graph, x), features, list(network.parameters()))
    expected = value_and_gradients(reference, features.double(), list(network.double().parameters()))
    assert_all_close(found, expected, 2e-4)


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("pooling", "divisor", "width"), [("sum", 1, 6), ("scaled_sum", 7.5, 70)])
def test_gine_with_every_skip_feedforward_walks_and_sum_pooling(pooling, divisor, width, backend, pyg):
    parts = {"input_stage": "linear", "skip": "every", "feedforward": True, "rwse": 2, "head_layers": 2}
    model = ModelSettings(
        name="gine", edge_features=True, pooling=pooling, **CALM | {"width": width}, **parts
    )
    network = GraphNetwork(model, BATCHNORM, Sizes(2, 5, edge_vocabulary=(3, 2), graph_size=7.5))
    graph = plain_batch()
    categories = torch.cat([graph["categories"], graph.edges.source[:, None] % 2], 1)
    graph, blocks = (
        graph.with_fields({"return_chances": noise(23, 2), "categories": categories}),
        network.blocks,
    )

    def reference(x):
        h = network.encoder(x) + network.walks(graph["return_chances"].double())
        bonds = blocks.edge_encoder.table[categories[:, 0]] + blocks.edge_encoder.table[3 + categories[:, 1]]
        for layer, norm, part in zip(blocks.convolutions, blocks.norms, blocks.feedforwards, strict=True):
            z = pyg.GINEConv(nn.Identity())(h, ends_of(graph), bonds)
            z = layer.output(batchnorm(layer.inner_norm, layer.linear(z)).relu())
            h = batchnorm(part.first_norm, h + batchnorm(norm, z).relu())
            h = batchnorm(part.last_norm, h + part.narrow(part.widen(h).relu()))
        first, second, last = network.head.layers
        pooled = pyg.global_add_pool(h, graph.graphs.owner.long()) / divisor
        return last(second(first(pooled).relu()).relu())

    assert [layer.out_features for layer in network.head.layers] == [width // 2, max(width // 4, 1), 2]
    assert_computes(network, backend, graph, reference)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("input_stage", ["none", "linear"])
def test_kipfs_gcn_with_linear_skips(input_stage, backend, pyg):
    parts = {"skip": "linear", "self_term": False, "self_loops": True, "input_stage": input_stage}
    network = NodeNetwork(ModelSettings(name="gcn", **CALM, **parts), BATCHNORM, Sizes(2, 5))
    ends = [
        [0, 1, 1, 2, 2, 0, 3, 3],
        [1, 0, 2, 1, 2, 3, 0, 4],
    ]  # node 2 has a loop already, and node 5 no edge
    graph, blocks = GraphBatch.of([6], ends), network.blocks

    def reference(h):
        h = network.encoder(h) if input_stage == "linear" else h
        for layer, skip, norm in zip(blocks.convolutions, blocks.linear_skips, blocks.norms, strict=True):
            weights = {"lin.weight": layer.linear.weight, "bias": layer.linear.bias}
            z = torch.func.functional_call(pyg.GCNConv(h.shape[1], 6), weights, (h, ends_of(graph)))
            h = batchnorm(norm, z + skip(h)).relu()
        return network.head(h)

    assert_computes(network, backend, graph, reference)


@pytest.mark.parametrize("skip", ["every", "residual", "initial"])
def test_a_skip_starts_after_the_block_that_reads_raw_features(skip):
    model = ModelSettings(name="gcn", input_stage="none", skip=skip, feedforward=True, **CALM | {"layers": 2})
    blocks, graph = NodeNetwork(model, NormSettings(name="none"), Sizes(2, 5)).blocks, plain_batch()
    first = blocks.feedforwards[0](graph, blocks.convolutions[0](graph, noise(23, 5)).relu())
    second = (first + blocks.convolutions[1](graph, first).relu()) / (2 if skip == "initial" else 1)
    torch.testing.assert_close(blocks(graph, noise(23, 5)), blocks.feedforwards[1](graph, second))


def test_the_small_gin_for_molhiv_has_its_published_size_and_form():
    parts = {"input_stage": "linear", "bare_last_block": True, "pooling": "sum", "pooled_dropout": 0.5}
    model = ModelSettings(name="gin", head_width=64, **CALM | {"layers": 2, "width": 64}, **parts)
    atoms = (119, 5, 12, 12, 10, 6, 6, 2, 2)  # as in OGB 1.3.6
    network, graph = GraphNetwork(model, BATCHNORM, Sizes(1, 9, node_vocabulary=atoms)), plain_batch()
    assert count(network) == 32_385
    features, (first, last) = torch.arange(23 * 9).view(23, 9) % 2, network.blocks.convolutions
    hidden = last(graph, network.blocks.norms[0](graph, first(graph, network.encoder(features))).relu())
    sums = torch.stack([rows.sum(0) for rows in hidden.split([7, 1, 12, 3])])
    found = network.embed(graph, features)
    assert 0.3 < (found == 0).float().mean() < 0.7
    torch.testing.assert_close(found, 2 * sums * (found != 0))


class EveryThirdWidth(nn.Linear):
    def __init__(self, inputs, width):
        assert width % 3 == 0
        super().__init__(inputs, width)


@pytest.mark.parametrize("budget", [900, 1_300, 2_345])
@pytest.mark.parametrize(("name", "step"), [("gine", 1), ("gat", 3), ("custom", 3)])
def test_a_budget_takes_the_closest_width_that_can_be_built(name, step, budget):
    layer = custom(f"{__name__}.EveryThirdWidth", "torch") if name == "custom" else None
    model = ModelSettings(name=name, custom=layer, heads=3, layers=2, parameters=budget)

    def build(settings):
        return network_for("node", settings, BATCHNORM, Sizes(2, 5))

    def gap(width):
        return abs(count(build(model.model_copy(update={"width": width}))) - budget)

    assert closest_width(model, build) == min(range(3, 40, step), key=gap)
    with pytest.raises(InputError, match="parameters=20 is too few"):
        closest_width(model.model_copy(update={"parameters": 20}), build)


def test_settings_that_were_pickled_before_a_key_existed_get_its_default():
    settings = ModelSettings(name="gin", layers=1)
    del settings.__dict__["pooling"]
    assert pickle.loads(pickle.dumps(settings)) == ModelSettings(name="gin", layers=1)
