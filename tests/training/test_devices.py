"""A device against the CPU: the simulated one in `make test`, and yours in `make test-gpu`."""

import copy
import csv
import io
import math

import pytest
import torch
from torch.nn import functional

from scripts import simulated_device
from supernorm import SuperNorm
from supernorm.errors import InputError
from supernorm.graph.memo import remembered
from supernorm.graph.structure import Matrix
from supernorm.methods import build_trainer
from supernorm.nn.networks import GraphNetwork
from supernorm.nn.norms import build_norm
from supernorm.nn.sizes import Sizes
from supernorm.runs.store import Store
from supernorm.settings import METHODS, NormSettings
from supernorm.settings.registry import CONVOLUTIONS, NORMS
from supernorm.training import checkpoint
from supernorm.training.features import MOST_DENSE_ENTRIES
from tests.graphs import (
    assert_all_close,
    noise,
    plain_batch,
    uneven_batch,
    unsettle,
    value_and_gradients,
    with_hubs,
)
from tests.specs import CPU, MODERN, MODERN_NODES, NO_DROPOUT, custom, tiny, trainer_for

pytestmark = pytest.mark.gpu
TASKS = ["ogbg-moltoxcast", "imdb-binary", "cora", "ogbn-proteins", "ogbl-collab"]


def calm(*names, **settings):
    return tiny(*names, trainer__lr=1e-5, **NO_DROPOUT | settings)


def sampled(dataset):
    return calm(dataset, trainer__fanout=2, trainer__batch_nodes=16)


RUNS = [
    *(calm(dataset, model) for dataset in TASKS for model in CONVOLUTIONS),
    *(calm(dataset, "gcn", norm) for dataset in ("zinc", "cora") for norm in NORMS),
    calm("ogbg-molhiv", "gin", model__edge_features=True, model__skip="residual"),
    calm("zinc", "gine", model__edge_features=True, **MODERN),
    calm("cora", **MODERN_NODES),
    calm(
        "cora",
        "custom",
        "custom",
        model__custom=custom("torch.nn.Linear", "torch"),
        norm__custom=custom("torch.nn.LayerNorm", "torch"),
    ),
    *map(sampled, ("cora", "ppi")),
]


def name_of(spec):
    name = f"{spec.dataset.name}-{spec.model.name}-{spec.norm.name}"
    return f"{name}-sampled" if spec.trainer.fanout else name


@pytest.fixture
def simulated(device):
    if device.type != "sim":
        pytest.skip("only the simulated device counts")
    return device


def test_the_simulated_device_is_strict(simulated):
    there = torch.ones(3, device=simulated)
    for wrong in (lambda: there + torch.ones(3), there.double, there.numpy):
        with pytest.raises((RuntimeError, TypeError)):
            wrong()
    with simulated_device.counted() as counts:
        float(there[0]), there.tolist(), there[there > 0], there.nonzero(), there.long().bincount()
        torch.ones(3).to(simulated, non_blocking=True)  # not pinned
        torch.empty(3, pin_memory=True).to(simulated, non_blocking=True)
    assert (len(counts.waits), counts.copies) == (6, 2)


@pytest.mark.parametrize("learned", [False, True])
def test_the_simulated_device_refuses_a_last_offset_that_a_gpu_would_ignore(learned, simulated):
    table, columns = torch.ones(3, 2).to(simulated).requires_grad_(learned), torch.arange(3).to(simulated)

    def sums(*starts):
        starts = torch.tensor(starts).to(simulated)
        return functional.embedding_bag(columns, table, starts, mode="sum", include_last_offset=True)

    assert sums(0, 1, 3).tolist() == [[1, 1], [2, 2]]
    with pytest.raises(RuntimeError, match="last offset is 2"):
        sums(0, 1, 2)


@pytest.mark.parametrize("most", [MOST_DENSE_ENTRIES, 10])
@pytest.mark.parametrize("spec", [calm("cora"), sampled("cora"), calm("coauthor-cs")], ids=name_of)
def test_sparse_features_are_dense_on_a_device_unless_they_are_huge(spec, most, device, monkeypatch):
    monkeypatch.setattr("supernorm.training.features.MOST_DENSE_ENTRIES", most)
    seen = []
    for place in (CPU, device):
        trainer = trainer_for(spec, place)
        trainer.network.first.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[1]))
        trainer.train_epoch(0, 1e-5, 1)
    assert [isinstance(each, Matrix) for each in seen] == [True, most == 10]


@pytest.mark.parametrize("graph", [plain_batch, uneven_batch], ids=["batch", "dgl"])
@pytest.mark.parametrize("name", NORMS)
@pytest.mark.usefixtures("seeded_draws")
def test_norms_agree_with_the_graph_on_the_host(name, graph, device):
    norm, graph, results = unsettle(build_norm(NormSettings(name=name), 32), size=0.1), graph(), []
    for place in (device, CPU):
        twin = copy.deepcopy(norm).to(place)
        found = value_and_gradients(
            lambda h, t=twin: t(graph, h), noise(23, 32).to(place), list(twin.parameters())
        )
        results.append([tensor.cpu() for tensor in (*found, *twin.buffers())])
    assert_all_close(*results, 1e-4)


@pytest.mark.parametrize(
    ("model", "norm"), [("gcn", "supernorm"), ("gat", "unitynorm"), ("gin", "graphnorm")]
)
def test_hubs_and_huge_graphs_agree(model, norm, device):
    spec = calm("zinc", model, norm, model__layers=1)
    network, results = unsettle(GraphNetwork(spec.model, spec.norm, Sizes(2, features=5)), size=0.1), []
    for place in (device, CPU):
        twin, features = copy.deepcopy(network).to(place), noise(1504, 5).to(place)
        found = value_and_gradients(lambda h, t=twin: t.embed(with_hubs(), h), features, [])
        results.append([tensor.cpu() for tensor in found])
    assert_all_close(*results, 1e-3)


def test_pygs_layer_agrees_with_its_tensors_on_either_side(device):
    pyg, batch = pytest.importorskip("supernorm.pyg"), plain_batch()
    layer, edges = unsettle(pyg.SuperNorm(8)), torch.stack([batch.edges.source, batch.edges.target]).long()
    expected = layer(noise(23, 8), batch.graphs.owner, edge_index=edges)
    for place in (device, CPU):
        found = layer.to(device)(
            noise(23, 8).to(device), batch.graphs.owner.to(place), edge_index=edges.to(place)
        )
        assert_all_close([found.cpu()], [expected], 1e-4)


def test_all_layers_share_one_copy_of_a_graph_on_the_host(simulated):
    graph, features = plain_batch(), noise(23, 4).to(simulated)
    layers = [SuperNorm(4).to(simulated) for _ in range(3)]
    with simulated_device.counted() as counts:
        for layer in layers:
            layer(graph, features)
    assert (counts.copies, counts.waits) == (1, [])


def test_pygs_tensors_on_the_device_are_read_once_for_all_layers(simulated):
    pyg, batch = pytest.importorskip("supernorm.pyg"), plain_batch()
    layer, features = pyg.SuperNorm(4).to(simulated), noise(23, 4).to(simulated)
    owner, factors = batch.graphs.owner.to(simulated), torch.ones(23).to(simulated)
    layer(features, owner, factors=factors)
    with simulated_device.counted() as counts:
        layer(features, owner, factors=factors)
    assert (counts.copies, counts.waits) == (0, [])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_edited_and_replaced_tensors_on_the_device_are_noticed(mode, device):
    anchor = torch.ones(1)

    def total(tensor):
        return remembered(anchor, "total", [tensor], lambda: 0 if tensor is None else sum(tensor.tolist()))

    with mode():
        first, second = torch.ones(3).to(device), torch.ones(2).to(device)
        totals = [total(first), total(second), total(first), total(first.add_(1)), total(None)]
    assert totals == [3, 2, 3, 6, 0]


def test_a_layer_left_behind_is_named(device):
    with pytest.raises(InputError, match="one device"):
        SuperNorm(4)(plain_batch(), noise(23, 4).to(device))


@pytest.mark.parametrize("spec", RUNS, ids=name_of)
@pytest.mark.usefixtures("seeded_draws")
def test_an_epoch_agrees(spec, device):
    found, expected = (next(trainer_for(spec, place).epochs()) for place in (device, CPU))
    assert found["batch_loss"] == pytest.approx(expected["batch_loss"], rel=2e-3)
    assert found["valid_loss"] == pytest.approx(expected["valid_loss"], rel=2e-3)


def assert_no_batch_waits(trainer):
    """The epoch's mean loss is the one value that the host reads."""
    for batches in (1, 2):
        with simulated_device.counted() as counts:
            trainer.train_epoch(0, 1e-5, batches)
        assert counts.waits == ["_local_scalar_dense"]
        assert counts.copies <= batches
    return counts


@pytest.mark.parametrize("spec", RUNS, ids=name_of)
def test_a_training_batch_takes_one_copy_no_wait_and_the_fused_optimiser(spec, simulated):
    spec = spec.model_copy(
        update={"model": spec.model.model_copy(update={"dropout": 0.5, "input_dropout": 0.5})}
    )
    assert (
        f"_fused_{spec.trainer.optimizer}_" in assert_no_batch_waits(trainer_for(spec, simulated)).operations
    )


@pytest.mark.parametrize("model", METHODS)
def test_the_appendix_methods_agree(model, device, tmp_path):
    data = {"sign": "ogbn-products", "legnn": "ogbn-mag", "infograph": "mutag", "mvgrl": "mutag"}
    settings = {"method__folds": 2, "method__trees": 5, "method__second_epochs": 1, "trainer__epochs": 2}
    if model not in data:
        pytest.importorskip("rdkit")
        calmly = {"lr": 1e-5, "dropout": 0.0}
        settings |= {"method__first": calmly, "method__second": calmly, "model__edge_features": True}
    spec = calm(data.get(model, "ogbg-molhiv"), model, model__layers=7 if model == "pas" else 2, **settings)
    trainers = [build_trainer(spec, place, "auto", ("valid",), tmp_path) for place in (device, CPU)]
    for trainer in trainers:
        for module in trainer.network.modules():
            if isinstance(module, torch.nn.Dropout):  # PAS's attention has a rate of its own
                module.p = 0
    if device.type == "sim" and model != "forest":
        assert_no_batch_waits(build_trainer(spec, device, "auto", ("valid",), tmp_path))
    found, expected = ([values["batch_loss"] for values in trainer.epochs()] for trainer in trainers)
    assert found == pytest.approx(expected, rel=5e-3, abs=1e-4)
    assert math.isfinite(trainers[0].test_best().metric)


@pytest.mark.parametrize("direction", ["to the CPU", "to the device", "on the device"])
def test_a_checkpoint_resumes(direction, device, tmp_path):
    places = {"to the CPU": (device, CPU), "to the device": (CPU, device), "on the device": (device, device)}
    first, second = (trainer_for(tiny(**NO_DROPOUT, norm="graphnorm"), place) for place in places[direction])
    next(epochs := first.epochs())
    checkpoint.save(first.state, tmp_path / "state")
    checkpoint.restore(second.state, tmp_path / "state")
    assert next(second.epochs()) == pytest.approx(next(epochs), rel=2e-3)
    assert second.test_best() == pytest.approx(first.test_best(), rel=2e-3)


@pytest.mark.parametrize("task", ["molecules", "links"])
def test_a_model_from_the_device_predicts_alike_on_both(task, device, cli, tmp_path):
    if task == "molecules":
        pytest.importorskip("rdkit")
    dataset, rows = (
        ("ogbg-molhiv", "smiles\nCCO\nc1ccccc1\n") if task == "molecules" else ("ogbl-ddi", "0,1\n2,3\n")
    )
    (tmp_path / "rows.csv").write_text(rows)
    code, said = cli(
        "train", f"dataset={dataset}", "trainer=generated", f"device={device}", "--save", "model"
    )
    assert code == 0, said
    (record,) = Store(tmp_path / "results/local").runs
    assert record.environment["device"] == device.type
    scores = []
    for place in (device, CPU):
        code, said = cli("predict", "model", "rows.csv", "--device", place)
        assert code == 0, said
        scores.append([float(row[-1]) for row in list(csv.reader(io.StringIO(said)))[1:]])
    assert len(scores[0]) == 2
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_doctor_passes(device, cli):
    code, said = cli("doctor", "--device", device)
    assert code == 0
    assert f"SuperNorm on {device} agrees" in said


@pytest.mark.parametrize("backend", ["dgl", "fused"])
def test_a_backend_that_cannot_serve_the_device_is_refused_before_any_run(backend, simulated, cli, tmp_path):
    code, said = cli("train", "trainer=generated", "device=sim", f"backend={backend}")
    assert code == 2
    assert backend in said
    assert not list(Store(tmp_path / "results/local").runs)
