"""Padded, replayed training against the plain loop on the CPU. Under `make test` nothing is recorded."""

import numpy as np
import pytest
import torch

from supernorm.data.prepared import dataset_of
from supernorm.graph.transfer import Transfer
from supernorm.runs.store import Store
from supernorm.settings.registry import CONVOLUTIONS, NORMS
from supernorm.training import checkpoint
from supernorm.training.padding import padded_batch
from supernorm.training.replaying import ReplayingTrainer
from supernorm.training.tasks import build_task
from supernorm.training.trainers import backbone_trainer
from tests.graphs import assert_all_close, sizes_of
from tests.specs import CPU, MODERN, NO_DROPOUT, custom, tiny, trainer_for


def calm(*names, **settings):
    return tiny(*names, **{"trainer__lr": 1e-4, "model__layers": 1, **NO_DROPOUT, **settings})


def replaying(spec, device):
    return backbone_trainer(dataset_of(spec.dataset), spec, device, "triton")


RUNS = [
    *(calm("zinc", "gcn", name) for name, entry in NORMS.items() if entry.takes_padding),
    *(calm("ogbg-moltoxcast", name, "none") for name, entry in CONVOLUTIONS.items() if entry.takes_padding),
    calm("ogbg-molhiv", "gin", "none", model__edge_features=True, model__skip="residual", model__layers=2),
    calm("zinc", "gcn", "nodenorm", norm__then_batchnorm=True),
    calm("imdb-binary", "gin", "none"),
    calm("zinc", "gine", "batchnorm", model__edge_features=True, **MODERN),
]


@pytest.mark.parametrize(
    "spec", RUNS, ids=lambda spec: f"{spec.dataset.name}-{spec.model.name}-{spec.norm.name}"
)
def test_it_takes_the_plain_loops_steps(spec, triton_device):
    ours, plain = replaying(spec, triton_device), trainer_for(spec, backend="torch")
    assert isinstance(ours, ReplayingTrainer)
    if triton_device.type == "cpu":  # interpreting is slow
        assert ours.train_epoch(0, 1e-4, batches=2) == pytest.approx(plain.train_epoch(0, 1e-4, 2), rel=1e-4)
    else:
        for found, expected in zip(ours.epochs(), plain.epochs(), strict=True):
            assert found["batch_loss"] == pytest.approx(expected["batch_loss"], rel=1e-3)
            assert found["valid_loss"] == pytest.approx(expected["valid_loss"], rel=2e-3)
        plain.state.history.best_epoch, plain.state.best = ours.state.history.best_epoch, ours.state.best
        assert ours.test_best().loss == pytest.approx(plain.test_best().loss, rel=1e-4)
    assert_all_close(ours.network.buffers(), plain.network.buffers(), 2e-3)


def test_batches_fall_into_a_few_sizes_and_keep_their_graphs(monkeypatch):
    monkeypatch.setattr("supernorm.graph.structure.LONGEST_WHOLE_RUN", 3)
    monkeypatch.setattr("supernorm.graph.structure._PIECE", 2)
    packed, random, sizes = build_task(tiny(), CPU).packed, np.random.default_rng(0), set()
    for _ in range(200):
        graphs = random.permutation(40)[:24]
        (padded, features), (plain, plain_features) = padded_batch(packed, graphs), packed.batch(graphs)
        nodes, edges = plain.num_nodes, len(plain.edges.source)
        sizes.add(Transfer((padded, features), CPU).shapes)
        assert sizes_of(padded)[: -padded.graphs.padding] == sizes_of(plain)
        assert min(sizes_of(padded)) > 0
        assert torch.equal(features[:nodes], plain_features)
        assert torch.equal(padded.edges.source[:edges], plain.edges.source)
        assert torch.equal(padded.edges.target[:edges], plain.edges.target)
        assert (padded.edges.source[edges:] >= nodes).all()
        assert torch.equal(padded.edges.source[edges:], padded.edges.target[edges:])
    assert len(sizes) <= 6


@pytest.mark.parametrize(
    "spec",
    [
        tiny("cora"),
        tiny("zinc", "gsn"),
        *(tiny("zinc", "gcn", norm) for norm in ("pairnorm", "meannorm", "groupnorm", "granola")),
        tiny("zinc", "gcn", "custom", norm__custom=custom("torch.nn.BatchNorm1d", "torch")),
    ],
    ids=lambda spec: f"{spec.dataset.name}-{spec.model.name}-{spec.norm.name}",
)
def test_what_padding_would_change_is_not_padded(spec, triton_device):
    assert not isinstance(replaying(spec, triton_device), ReplayingTrainer)


def test_a_checkpoint_goes_to_the_plain_loop_and_back(triton_device, tmp_path):
    spec, path = calm("zinc", "gcn", "none", trainer__lr=1e-2), tmp_path / "state"
    expected = [values["batch_loss"] for values in trainer_for(spec).epochs(3)]
    found = []
    for trainer in (
        replaying(spec, triton_device),
        trainer_for(spec),
        replaying(spec, triton_device),
    ):
        if path.exists():
            checkpoint.restore(trainer.state, path)
        found.append(next(trainer.epochs())["batch_loss"])
        checkpoint.save(trainer.state, path)
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.fixture
def gpu(triton_device):
    if triton_device.type != "cuda":
        pytest.skip("only a GPU records")
    return triton_device


def test_a_replay_draws_new_dropout_and_follows_the_rate_as_a_plain_call_does(gpu):
    spec = tiny("zinc", "gat", "supernorm", trainer__epochs=8, trainer__warmup=4, trainer__lr=1e-2)
    replayed, plain = (replaying(spec, gpu) for _ in range(2))
    plain.task.cuda_graphs.run = lambda key, work: work()
    for found, expected in zip(replayed.epochs(), plain.epochs(), strict=True):
        assert found == pytest.approx(expected, rel=1e-4)
    assert len(replayed.task.cuda_graphs._recorded) > 1


def test_auto_replays_on_a_gpu_and_the_record_says_so(gpu, cli, tmp_path):
    code, said = cli(
        "train", "-m", "dataset=zinc", "trainer=generated", f"device={gpu}", "norm=none,pairnorm"
    )
    assert code == 0, said
    backends = {
        run.config["norm"]["name"]: run.environment["backend"]
        for run in Store(tmp_path / "results/local").runs
    }
    assert backends["none"] == "triton"
    assert backends["pairnorm"] != "triton"
