import numpy as np
import pytest
import torch

from supernorm.factors.scalings import scalings
from supernorm.training import checkpoint
from tests.specs import tiny, trainer_for


def sampled(dataset="cora", **settings):
    return trainer_for(tiny(dataset, **{"trainer__fanout": 2, "trainer__batch_nodes": 16, **settings}))


def test_a_sample_is_dgls_subgraph_with_the_full_graphs_scalings():
    task = sampled().task
    nodes = task.surroundings(np.array([5]), np.random.default_rng(0))
    sample, whole = task.induced(nodes)[0], task.batch[0]
    assert 5 in nodes
    assert 1 < len(nodes) <= 1 + 2 + 4 + 8
    expected = whole.subgraph(torch.from_numpy(nodes).int())
    ours, theirs = (sorted(torch.stack(graph.edges(), 1).tolist()) for graph in (sample, expected))
    assert ours == theirs
    torch.testing.assert_close(scalings(sample).calibration, scalings(whole).calibration[nodes])


@pytest.mark.parametrize("dataset", ["cora", "ppi"])  # with and without features
def test_a_resumed_run_equals_an_unbroken_one(dataset, tmp_path):
    unbroken, stopped, resumed = (sampled(dataset) for _ in range(3))
    start = [parameter.clone() for parameter in unbroken.network.parameters()]
    list(unbroken.epochs())
    list(stopped.epochs(2))
    checkpoint.save(stopped.state, tmp_path / "state")
    checkpoint.restore(resumed.state, tmp_path / "state")
    list(resumed.epochs())
    assert resumed.state.history.curves == unbroken.state.history.curves
    assert not torch.equal(start[0], next(unbroken.network.parameters()))


def test_it_learns_cora(real_data):
    real_data("cora")
    trainer = sampled(dataset__generated=False, model__layers=1, trainer__lr=0.01, trainer__epochs=10)
    list(trainer.epochs())
    assert trainer.test_best().metric > 0.6
