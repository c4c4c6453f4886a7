import pytest
import torch

from supernorm.errors import InputError
from supernorm.nn.blocks import Blocks
from supernorm.nn.encoders import CategoryEncoder
from supernorm.nn.networks import GraphNetwork, NodeNetwork
from supernorm.nn.sizes import Sizes
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import noise, plain_batch

ATOMS = (119, 4, 12, 12, 10, 6, 6, 2, 2)


def blocks(sizes=None, bare_end=False, **model):
    settings = ModelSettings(**{"name": "gcn", "width": 6, **model})
    return Blocks(settings, NormSettings(name="none"), sizes or Sizes(1), bare_end).eval()


@pytest.mark.parametrize(("norm", "count"), [("batchnorm", 97_537), ("supernorm", 98_561)])
def test_parameter_count_of_the_molhiv_network(norm, count):
    network = GraphNetwork(
        ModelSettings(name="gcn"), NormSettings(name=norm), Sizes(1, 9, node_vocabulary=ATOMS)
    )
    assert sum(parameter.numel() for parameter in network.parameters()) == count


def test_a_name_that_is_no_convolution_is_refused():
    with pytest.raises(InputError, match="Unknown convolution 'sign'"):
        blocks(name="sign")


def test_skips_by_hand():
    graph, h0 = plain_batch(), noise(23, 6)
    residual, initial = blocks(skip="residual", layers=5), blocks(skip="initial", layers=3, bare_end=True)

    f = [lambda h, layer=layer: layer(graph, h).relu() for layer in residual.convolutions]
    h2 = f[1](f[0](h0)) + h0
    torch.testing.assert_close(residual(graph, h0), f[4](f[3](f[2](h2)) + h2))

    first, second, third = initial.convolutions
    h1 = first(graph, h0).relu()
    h2 = (second(graph, h1).relu() + h1) / 2
    torch.testing.assert_close(initial(graph, h0), (third(graph, h2) + h1) / 2)


@pytest.mark.parametrize("name", ["gcn", "gin"])
def test_edge_features_are_averaged_or_for_gin_summed(name):
    graph, features = plain_batch(), noise(23, 6)
    stack = blocks(Sizes(1, edge_vocabulary=(3,)), bare_end=True, name=name, layers=1, edge_features=True)
    messages = stack.edge_terms[0].linear(stack.edge_encoder.table[graph["categories"][:, 0]].relu())
    incoming = [messages[graph.edges.target == v] for v in range(23)]
    terms = torch.stack([rows.sum(0) / (1 if name == "gin" else max(len(rows), 1)) for rows in incoming])
    torch.testing.assert_close(stack(graph, features), stack.convolutions[0](graph, features) + terms)


def test_the_category_encoder_sums_one_embedding_per_column():
    encoder = CategoryEncoder((3, 2), 4)
    expected = encoder.table[[2, 0]] + encoder.table[[3, 4]]
    torch.testing.assert_close(encoder(torch.tensor([[2, 0], [0, 1]])), expected)


def test_a_node_network_of_no_layers_is_its_input_convolution_and_head():
    graph, features = plain_batch(), noise(23, 5)
    network = NodeNetwork(
        ModelSettings(name="gcn", layers=0), NormSettings(name="supernorm"), Sizes(3, 5)
    ).eval()
    (head,) = network.head.layers
    torch.testing.assert_close(network(graph, features), head(network.first(graph, features).relu()))


def test_the_graph_head_keeps_its_dropout_when_the_rest_has_none():
    model = ModelSettings(name="gin", dropout=0.0, input_dropout=0.0)
    network, graph = GraphNetwork(model, NormSettings(name="batchnorm"), Sizes(1)), plain_batch()
    assert torch.equal(network.embed(graph, None), network.embed(graph, None))
    assert not torch.equal(network(graph, None), network(graph, None))
