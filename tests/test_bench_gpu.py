"""`make bench-gpu` on a tiny workload. No time is asserted."""

import math
import os
import signal

import pytest

from scripts.bench import gpu, gpu_timing
from scripts.bench.molecules import molecules
from supernorm.data import catalog
from supernorm.planning.device_speed import speeds_in
from supernorm.runs.store import Store
from tests.conftest import DEVICE
from tests.specs import tiny

DATASETS = "zinc", "ogbg-molhiv"


def workload():
    small, large = (
        [tiny(name, "gcn", "batchnorm", model__layers=1, trainer__batch_size=8)] for name in DATASETS
    )
    return gpu.Workload(small, large, large_graph=(400, 2000), seconds=0)


def stored(folder):
    ((_, speed),) = speeds_in(Store(folder).measurements)
    return speed


@pytest.mark.parametrize("name", DATASETS)
def test_generated_molecules_have_the_real_sizes(name):
    dataset, facts = molecules(name, 1000, 100), catalog.facts(name)
    assert dataset.num_nodes / 1100 == pytest.approx(facts.nodes / facts.graphs, rel=0.03)
    assert len(dataset.source) / 1100 == pytest.approx(facts.edges / facts.graphs, rel=0.01)


def test_the_workload_is_table_2s_pairs():
    small, large = gpu.table2()[:2]
    assert len({(spec.model.name, spec.norm.name) for spec in small}) == len(large) == 18
    assert {spec.trainer.batch_size for spec in large} == {256}


@pytest.mark.gpu
def test_it_stores_what_the_planner_needs(device, tmp_path, capsys):
    assert gpu.bench(workload(), DEVICE, Store(tmp_path), 400) == (speed := stored(tmp_path))
    assert speed.is_complete
    assert speed.can_forecast
    assert max(speed.disagreement.values()) < 1e-3
    assert "GCN, BatchNorm" in capsys.readouterr().out


def test_where_triton_serves_the_replayed_steps_come_first(triton_device, tmp_path, monkeypatch, capsys):
    def end(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gpu, "triton_serves", lambda device: True)
    monkeypatch.setattr(gpu, "_other_ways", end)
    monkeypatch.setattr(gpu_timing, "BATCHES", 2)
    monkeypatch.setattr(gpu_timing, "_ROUNDS", 1)
    small, large = ([tiny(name, "gcn", "none", model__layers=1, trainer__batch_size=8)] for name in DATASETS)
    speed = gpu.bench(gpu.Workload(small, large, (400, 2000)), str(triton_device), Store(tmp_path), 400)
    assert [(step.way, step.dataset) for step in speed.steps] == [
        ("replayed", "zinc"),
        ("replayed", "ogbg-molhiv"),
        ("eager", "zinc"),
    ]
    assert speed.can_forecast
    assert "÷ eager" in capsys.readouterr().out


def test_it_keeps_what_it_has_when_it_is_ended(tmp_path, monkeypatch, capsys):
    time_step = gpu_timing.time_step

    def ended_at_the_second(spec, device, way):
        if spec.dataset.name == "ogbg-molhiv":
            os.kill(os.getpid(), signal.SIGTERM)
        return time_step(spec, device, way)

    monkeypatch.setattr(gpu_timing, "time_step", ended_at_the_second)
    gpu.bench(workload(), "cpu", Store(tmp_path), 400)
    assert [step.way for step in stored(tmp_path).steps] == ["eager"]
    assert "cut short" in capsys.readouterr().out


def test_the_time_limit_ends_it(tmp_path):
    assert not gpu.bench(workload(), "cpu", Store(tmp_path), 0.01).is_complete


@pytest.mark.parametrize("gap", [0.5, math.nan])
def test_a_device_that_disagrees_fails_the_command(gap, tmp_path, monkeypatch, capsys):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gpu, "table2", workload)
    monkeypatch.setattr(gpu_timing, "disagreement", lambda *_: gap)
    monkeypatch.setattr(gpu_timing, "time_large_graph", stop)
    assert gpu.main(["--device", "cpu", "--results", str(tmp_path)]) == 1
    assert "disagrees with the CPU on gcn with batchnorm" in capsys.readouterr().err


def test_a_missing_device_is_named(tmp_path, capsys):
    assert gpu.main(["--device", "cuda:99", "--results", str(tmp_path)]) == 2
    assert "device=cuda:99" in capsys.readouterr().err
