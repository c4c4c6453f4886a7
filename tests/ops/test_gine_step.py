"""A GINE network as one step, against the same network layer by layer."""

import copy

import pytest
import torch

from supernorm.nn.layer import use_backend
from supernorm.nn.networks import GraphNetwork
from supernorm.nn.sizes import Sizes
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import assert_all_close, noise, plain_batch, unsettle, value_and_gradients

GRAPH = plain_batch([7, 1, 0, 60, 33])  # several tiles, and an odd number of rows
BONDS = torch.cat([GRAPH["categories"], GRAPH.edges.source[:, None] % 2], 1)
GRAPH = GRAPH.with_fields({"categories": BONDS, "return_chances": noise(101, 2)})
ATOMS = torch.arange(303).view(101, 3) % torch.tensor([5, 7, 2])
STANDARD = {
    "layers": 2,
    "width": 64,
    "dropout": 0,
    "input_dropout": 0,
    "head_dropout": 0,
    "edge_features": True,
    "input_stage": "linear",
    "skip": "every",
    "pooling": "scaled_sum",
}


def network_of(norm="batchnorm", atoms=(5, 7, 2), bonds=(3, 2), **settings):
    sizes = Sizes(3, node_vocabulary=atoms, edge_vocabulary=bonds, graph_size=20.0)
    model = ModelSettings(name="gine", **STANDARD | settings)
    return unsettle(GraphNetwork(model, NormSettings(name=norm), sizes), size=0.1)


def outcome(network):
    """A training step's output and gradients, the same in evaluation, and then the buffers."""
    results = []
    for training in (True, False):
        torch.manual_seed(0)
        parameters = list(network.train(training).parameters())
        results += value_and_gradients(lambda _: network(GRAPH, ATOMS), noise(1), parameters)
    return [*results, *network.buffers()]


def is_one_step(output):
    return type(output.grad_fn).__name__ == "_StepBackward"


@pytest.mark.parametrize("norm", ["batchnorm", "supernorm"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"skip": "none", "input_stage": "paper", "pooling": "mean", "width": 128},
        {"edge_features": False, "rwse": 2, "pooling": "sum", "head_layers": 0},
        {"bonds": (3, 200), "head_layers": 2},
    ],
    ids=["standard", "paper", "walks and no bonds", "many kinds of bond"],
)
def test_it_equals_the_layers_in_float64(norm, settings):
    network = network_of(norm, **settings)
    expected = outcome(use_backend(copy.deepcopy(network), "torch").double())
    found = outcome(use_backend(network, "fused"))
    assert is_one_step(found[0])
    assert_all_close(found, expected, 2e-4)


def test_a_watched_layer_is_called_and_draws_the_same_dropout():
    network, seen = network_of(dropout=0.3, input_dropout=0.2, head_dropout=0.4), []
    watched = copy.deepcopy(network)
    watched.blocks.norms[1].register_forward_hook(lambda *_: seen.append(1))
    found, expected = outcome(network), outcome(watched)
    assert len(seen) == 2
    assert [is_one_step(each.embed(GRAPH, ATOMS)) for each in (network, watched)] == [True, False]
    assert_all_close(found, expected, 2e-4)


def test_a_nan_reaches_the_output():
    network = network_of(skip="none")
    network.encoder.table.data[0, 7] = torch.nan
    assert network(GRAPH, ATOMS)[0].isnan().all()


@pytest.mark.parametrize("vocabulary", [{"atoms": (5, 7, 1)}, {"bonds": (2, 2)}])
def test_a_category_beyond_the_table_is_refused(vocabulary):
    with pytest.raises((IndexError, ValueError), match=r"outside its vocabulary|invalid entry"):
        network_of(**vocabulary).embed(GRAPH, ATOMS)
