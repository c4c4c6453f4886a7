"""A device's measurement in the planner and the report, against times worked out by hand."""

import math
import re
import shutil
from pathlib import Path

import pytest

from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.planning import cost
from supernorm.planning.device_speed import KIND, DeviceSpeed, LargeGraph, Step, speeds_in
from supernorm.planning.worker_pool import WorkerPool
from supernorm.reporting.devices import devices_page
from supernorm.reporting.results import Results
from supernorm.runs.records import Measurement
from supernorm.runs.store import Store
from supernorm.settings import RunSpec
from tests import cards
from tests.specs import record_of


def step(way, norm, values, milliseconds):
    return Step(
        way=way, dataset="zinc", model="gcn", norm=norm, layers=16, values=values, seconds=milliseconds / 1e3
    )


SPEED = DeviceSpeed(
    steps=[
        step("eager", "batchnorm", 1e5, 1.8),
        step("eager", "batchnorm", 3e5, 3.6),
        step("eager", "supernorm", 1e5, 5.4),
        step("compiled", "batchnorm", 1e5, 18),
    ],
    large_graph=LargeGraph(nodes=200_000, edges=4_000_000, layers=4, seconds=0.03),
    throughputs={2: 1.5, 4: 2},
    is_complete=True,
)


def measurement(speed=SPEED, hardware="Fast", device="cuda"):
    environment, values = {"hardware": hardware, "device": device}, speed.model_dump(mode="json")
    return Measurement(identity=hardware, kind=KIND, subject={}, values=values, environment=environment)


def spec_of(dataset, norm="batchnorm", layers=16):
    model, trainer = {"name": "gcn", "layers": layers}, {"epochs": 100, "min_lr": 0}
    return RunSpec.model_validate(
        {"dataset": {"name": dataset}, "model": model, "norm": {"name": norm}, "trainer": trainer}
    )


COSTS = cost.with_measurement(cost.reference(), [measurement()], "auto")


@pytest.mark.parametrize(
    ("norm", "layers", "values", "milliseconds"),
    [
        ("batchnorm", 16, 2e5, 2.7),
        ("batchnorm", 34, 5e5, 10.8),
        ("supernorm", 7, 9e5, 2.7),
        ("layernorm", 16, 1e5, 3.6),
    ],
)
def test_a_step_grows_with_the_depth_and_the_batch(norm, layers, values, milliseconds):
    assert SPEED.step_seconds("gcn", norm, layers, values) == pytest.approx(milliseconds / 1e3)


def test_a_run_takes_its_steps_or_keeps_the_device_busy():
    batches = math.ceil(10_000 / 128)
    assert COSTS.seconds(spec_of("zinc", "supernorm")) == pytest.approx(0.1 + 100 * batches * 0.0054)
    assert COSTS.seconds(spec_of("cora")) == pytest.approx(0.1 + 100 * 1.33 * 0.0018)
    # ogbn-products has 12 times the nodes of the large graph, and 31 times its edges.
    assert 12 < COSTS.seconds(spec_of("ogbn-products", layers=4)) / (100 * 0.03) < 31


@pytest.mark.parametrize(
    ("dataset", "norm", "steps", "milliseconds"),
    [("zinc", "supernorm", 79, 0.9), ("zinc", "pairnorm", 79, 5.4), ("cora", "supernorm", 1.33, 5.4)],
)
def test_only_a_run_that_is_replayed_takes_the_replayed_time(dataset, norm, steps, milliseconds):
    timed = [step("eager", "supernorm", 1e5, 5.4), step("replayed", "supernorm", 1e5, 0.9)]
    costs = COSTS._replace(measured=SPEED.model_copy(update={"steps": timed}))
    assert costs.seconds(spec_of(dataset, norm)) == pytest.approx(0.1 + 100 * steps * milliseconds / 1e3)


@pytest.mark.parametrize(("gpus", "expected"), [(1, 20), (2, 40 / 3), (4, 10), (None, 10)])
def test_jobs_on_one_gpu_slow_each_other_as_measured(gpus, expected):
    assert WorkerPool(COSTS, 4, gpus=gpus).end([10] * 4) == pytest.approx(expected)


def test_only_a_usable_measurement_of_the_chosen_device_counts():
    cut_short = SPEED.model_copy(update={"steps": []})
    later = measurement(hardware="Later").model_copy(update={"values": {"steps": "of another form"}})
    records = [
        measurement(),
        measurement(cut_short, "Cut"),
        measurement(hardware="Host", device="cpu"),
        later,
    ]
    for device, hardware in (("auto", "Fast"), ("cuda:1", "Fast"), ("cpu", None), ("mps", None)):
        costs = cost.with_measurement(cost.reference(), records, device)
        assert costs.hardware == (hardware or cost.reference().hardware)


def test_a_gpus_runs_leave_the_forecast_for_a_cpu_alone():
    environment = {"hardware": "Fast", "device": "cuda"}
    record = record_of(spec_of("zinc"), epochs=100, train_seconds_per_epoch=0.01, environment=environment)
    assert cost.fit([record], cost.reference(), "cpu").speed == cost.reference().speed


def test_the_plan_and_the_report_give_that_devices_hours(cli, tmp_path):
    store = Store(tmp_path / "results/local")
    store.measurements.add(measurement(hardware="Fast | card"), KIND)
    words = "reproduce", "zinc-control", "--dry", "--generated"
    assert "Times are estimates for Fast | card (cuda)" in cli(*words)[1]
    assert "Fast" not in cli(*words, "--device", "cpu")[1]

    with configs():
        page = devices_page([Results(plan, store) for plan in plans_for(["table13"])], store)
    assert re.search(r"GCN, BatchNorm +\| +3.60 \| +18.00", page)
    alone, together = map(int, re.search(r"Table 13 +\| +80 \| +(\d+) s \| +(\d+) s", page).groups())
    assert alone == pytest.approx(2 * together, rel=0.1)
    assert r"Fast \| card, 4 jobs" in page


def test_a_plan_for_a_gpu_says_how_to_get_its_times(cli, tmp_path, monkeypatch):
    cards.plug_in(tmp_path, monkeypatch, [cards.H100])
    assert "run `make bench-gpu` first" in cli("reproduce", "zinc-control", "--dry", "--generated")[1]


def test_the_stored_sample_still_opens(tmp_path):
    (tmp_path / "measurements").mkdir()
    shutil.copy(Path(__file__).parents[1] / "samples/device-speed-1.json", tmp_path / "measurements")
    ((_, speed),) = speeds_in(Store(tmp_path).measurements)
    assert speed.can_forecast
