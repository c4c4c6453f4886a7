"""Products with bags: long ones in two levels, and little work on the host."""

import copy
import inspect

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from supernorm.graph.batch import GraphBatch
from supernorm.graph.structure import Matrix, Segments
from supernorm.nn.layer import use_backend
from supernorm.nn.networks import GraphNetwork
from supernorm.nn.sizes import Sizes
from supernorm.ops import bags
from supernorm.ops.torch import Ops
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import assert_all_close, noise, plain_batch, unsettle, value_and_gradients, with_hubs

LONGEST = 1024


class LongestBag(TorchDispatchMode):
    entries = 0

    def __torch_dispatch__(self, function, _, arguments=(), keywords=None):
        if function.overloadpacket.__name__ == "_embedding_bag_forward_only":
            self.entries = max(self.entries, int(arguments[2].diff().max()))
        return function(*arguments, **(keywords or {}))


def test_long_segments_are_summed_in_short_bags():
    sizes = [0, 3000, 1, 0, 128, 129, 1025, 0]
    values, segments = noise(sum(sizes), 3, dtype=torch.float64), Segments.of(np.array(sizes))
    with LongestBag() as longest:
        found = value_and_gradients(lambda rows: Ops().sum(segments, rows), values, [])
    expected = value_and_gradients(
        lambda rows: torch.stack([part.sum(0) for part in rows.split(sizes)]), values, []
    )
    assert_all_close(found, expected, 1e-12)
    assert longest.entries <= LONGEST


def test_a_common_feature_makes_no_long_bag_in_the_backward_pass():
    dense = (noise(3000, 4, dtype=torch.float64) + torch.tensor([3, 0, -1, -9])).relu()
    matrix, weight = Matrix.of(dense.numpy()), noise(5, 4, dtype=torch.float64)
    with LongestBag() as longest:
        found = value_and_gradients(lambda each: Ops().linear(matrix, each), weight, [])
    assert_all_close(found, value_and_gradients(lambda each: dense @ each.t(), weight, []), 1e-12)
    assert longest.entries <= LONGEST


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("model", "norm"), [("gcn", "supernorm"), ("gat", "unitynorm"), ("gin", "graphnorm")]
)
def test_hubs_and_huge_graphs_give_the_same_in_short_bags(model, norm, training, monkeypatch):
    settings = ModelSettings(
        name=model, layers=1, width=6, heads=2, dropout=0, input_dropout=0, head_dropout=0
    )
    network = unsettle(GraphNetwork(settings, NormSettings(name=norm), Sizes(2, features=5)))
    use_backend(network, "torch").double().train(training)

    def outcome():
        twin, graph, features = copy.deepcopy(network), with_hubs(), noise(1504, 5, dtype=torch.float64)
        with LongestBag() as longest:
            results = value_and_gradients(lambda h: twin.embed(graph, h), features, list(twin.parameters()))
        return results, longest.entries

    found, split = outcome()
    monkeypatch.setattr("supernorm.graph.structure.LONGEST_WHOLE_RUN", 10_000, raising=False)
    expected, whole = outcome()
    assert_all_close(found, expected, 1e-10)
    assert split <= LONGEST < whole


def test_a_batch_without_a_long_run_has_no_pieces():
    """So its tensors' shapes follow from its counts of graphs, nodes and edges."""
    star = [np.arange(LONGEST), np.zeros(LONGEST, int)]
    for ends in (star, star[::-1]):
        batch = GraphBatch.of([LONGEST, 2], ends)
        assert (batch.graphs.pieces, batch.edges.incoming.pieces, batch.edges.out_pieces) == (None,) * 3


def test_no_signature_is_worked_out_in_a_call(monkeypatch):
    graph, values, made = plain_batch(), noise(23, 4).requires_grad_(), []
    make = inspect.Signature.__init__
    monkeypatch.setattr(
        inspect.Signature, "__init__", lambda *given, **named: made.append(1) or make(*given, **named)
    )
    Ops().mean_square(graph.graphs, values), Ops().sum(graph.graphs, values)
    assert not made


def test_a_product_without_a_gradient_does_not_go_through_autograd(monkeypatch):
    graph, values = plain_batch(), noise(23, 4).requires_grad_()
    total = Ops().sum(graph.graphs, values)
    monkeypatch.setattr(bags.Product, "apply", None)
    total.sum().backward()
    with torch.no_grad():
        torch.testing.assert_close(Ops().sum(graph.graphs, values), total)
    assert values.grad.eq(1).all()
