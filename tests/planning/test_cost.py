"""The planner: its cost model, its workers and its use of a budget."""

import collections
import math
import re
from datetime import datetime
from pathlib import Path

import pytest

from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.data import catalog
from supernorm.nn.networks import network_for
from supernorm.nn.norms.granola import Granola
from supernorm.nn.parameter_budget import closest_width
from supernorm.nn.sizes import Sizes
from supernorm.planning import budget, cost
from supernorm.planning.plan import select
from supernorm.planning.worker_pool import WorkerPool
from supernorm.reporting.forecast import plan_text
from supernorm.runs.store import Store
from tests.specs import MODERN, MODERN_NODES, record_of, tiny

CUTOFF = datetime.fromisoformat("2026-12-30T12:14:13.999999+00:00")
EXPERIMENT = """title: Mine
seeds: 3
grids: [{dataset: [pubmed], model: [gcn], layers: [1, 5], norm: [none, batchnorm, pairnorm, supernorm]}]
evidence: [{claim: best-on-nodes, against: [none, batchnorm]}]
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    (path := tmp_path_factory.mktemp("experiment") / "mine.yaml").write_text(EXPERIMENT)
    with configs():
        return plans_for([str(path)])[0]


@pytest.fixture
def spec(plan):
    return select([plan], {})[0].spec


@pytest.fixture(scope="module")
def timed():
    """The runs that were stored by `CUTOFF`, so that storing more cannot change a test's outcome."""
    runs = Store(Path(__file__).parents[2] / "results" / "reference").runs
    return [
        (record, spec) for record in runs if record.written_at <= CUTOFF and (spec := cost.timed_spec(record))
    ]


def share_within(costs, timed):
    """For each cell, whether its forecast is within 1.5 times of its runs' time."""
    cells = collections.defaultdict(lambda: [0, 0])
    for record, spec in timed:
        sums, machine = cells[setting(spec), spec.norm.name], record.environment
        model = costs._replace(hardware=machine["hardware"], device=machine["device"])
        sums[0] += model.seconds(spec, record.kept, machine["threads"])
        sums[1] += record.seconds
    return [abs(math.log(forecast / actual)) <= math.log(1.5) for forecast, actual in cells.values()]


def setting(spec):
    return spec.dataset.name, spec.model.name, spec.model.layers, spec.model.width


def test_settings_left_out_of_the_fit_are_forecast_within_a_half(timed):
    settings, hits = sorted({setting(spec) for _, spec in timed}), []
    for fold in range(5):
        held = settings[fold::5]
        costs = cost.fit([record for record, spec in timed if setting(spec) not in held], cost.Costs())
        hits += share_within(costs, [(record, spec) for record, spec in timed if setting(spec) in held])
    assert sum(hits) >= 0.8 * len(hits) > 100


def test_the_packaged_fit_suits_the_stored_runs(timed):
    hits = share_within(cost.reference(), timed)
    assert sum(hits) >= 0.8 * len(hits), "Run `python scripts/fit_costs.py`."


def test_the_forecast_follows_the_latest_machine_of_the_chosen_device(spec):
    records = [
        record_of(
            spec,
            epochs=100,
            train_seconds_per_epoch=seconds,
            environment={"hardware": name, "device": device},
        )
        for seconds, name, device in ((8, "Slow", "cpu"), (2, "Fast", "cuda"))
    ]
    slow, fast = (cost.fit(records, cost.reference(), device) for device in ("cpu", "auto"))
    assert (slow.hardware, fast.hardware) == ("Slow", "Fast")
    assert (slow.seconds(spec), fast.seconds(spec)) == pytest.approx((800, 200), rel=0.05)


@pytest.mark.parametrize(("slower", "said"), [(3, ["3"]), (0.5, ["0.5"]), (234, ["230"]), (1.1, [])])
def test_the_plan_says_when_the_folders_runs_have_moved_its_times(plan, slower, said):
    stock, runs = cost.reference(), select([plan], {})
    machine = f"machine {stock.hardware}"
    costs = stock._replace(speed={**stock.speed, machine: stock.speed[machine] + math.log(slower) / 10})
    text = plan_text(runs, runs, WorkerPool(costs), None)
    assert re.findall(r"results folder have multiplied the times by ([\d.]+)\.", text) == said


def test_runs_as_short_as_the_demos_do_not_set_the_forecast(spec):
    assert (
        cost.fit([record_of(spec, epochs=20, train_seconds_per_epoch=80)], cost.reference())
        == cost.reference()
    )


@pytest.mark.parametrize("name", ["own-node-accuracy", "tu-ANY"])
@pytest.mark.parametrize("machine", [("AMD EPYC", "cpu"), ("Fast", "cuda")])
def test_runs_on_data_of_unknown_size_correct_only_their_own_forecast(spec, name, machine):
    own = spec.model_copy(update={"dataset": spec.dataset.model_copy(update={"name": name})})
    environment = {"hardware": machine[0], "device": machine[1], "threads": 4}
    record = record_of(own, epochs=60, train_seconds_per_epoch=0.05, environment=environment)
    costs = cost.fit([record], cost.reference())
    assert costs.seconds(spec) == cost.reference().seconds(spec)
    assert costs.hardware == cost.reference().hardware
    assert costs.seconds(own, threads=4) == pytest.approx(record.seconds, rel=0.1)


def test_a_norm_and_a_convolution_without_stored_runs_cost_about_the_average(spec):
    new = {part: getattr(spec, part).model_copy(update={"name": "new"}) for part in ("norm", "model")}
    assert 0.5 < cost.reference().seconds(spec.model_copy(update=new)) / cost.reference().seconds(spec) < 2


def test_granola_costs_as_much_more_as_it_has_weights(spec):
    """Every weight of a block meets every node once."""
    weights = sum(each.numel() for each in Granola(128).parameters() if each.dim() == 2) / 128**2

    def block(name):
        norm = spec.norm.model_copy(update={"name": name})
        shallow, deep = (
            spec.model_copy(update={"norm": norm, "model": spec.model.model_copy(update={"layers": layers})})
            for layers in (4, 5)
        )
        return cost.Costs().seconds(deep) - cost.Costs().seconds(shallow)

    assert block("granola") / block("batchnorm") == pytest.approx(1 + weights)


class Deep(cost.Costs):
    """A run takes a second for each layer."""

    def seconds(self, spec, keep=(), threads=1):
        return spec.model.layers


@pytest.mark.parametrize(
    ("workers", "cores", "expected"), [(1, 8, 12), (2, 8, 8), (3, 8, 6), (3, 2, 7), (3, None, 6)]
)
def test_wall_time_by_hand(workers, cores, expected):
    # Three workers on two cores: 2 s at two thirds of the speed, then 2 s with two runs and 2 s with one.
    pool = WorkerPool(Deep(), workers, 1, cores)
    assert pool.end(pool.after([], [2, 4, 6])) == expected


def names(runs):
    return [f"{run.spec.model.layers} {run.spec.norm.name} {run.spec.seed}" for run in runs]


def test_a_budget_buys_whole_comparisons_by_evidence_per_hour(plan, tmp_path):
    # A first seed at 5 layers is worth 1/2 for 10 s: less than a second at 1 layer (1/6 for 2 s), more than a third.
    runs = select([plan], {})
    allocation = budget.spend(21, runs, [plan], Store(tmp_path), WorkerPool(Deep()))
    assert [set(names(allocation.within[at : at + 3])) for at in (0, 3, 6)] == [
        {f"{layers} {norm} {seed}" for norm in ("none", "batchnorm", "supernorm")}
        for layers, seed in ((1, 0), (1, 1), (5, 0))
    ]
    assert (len(allocation.within), allocation.steps) == (9, 6)
    assert sorted(names(allocation.within + allocation.beyond)) == sorted(names(runs))
    assert names(allocation.beyond)[-1] == "5 pairnorm 2"

    # Half of the deep comparison would fit into 15 s. Cheaper whole ones take its place.
    allocation = budget.spend(15, runs, [plan], Store(tmp_path), WorkerPool(Deep()))
    assert [run.spec.model.layers for run in allocation.within] == [1] * 12


def test_a_comparison_that_lacks_one_run_is_completed_first(plan, tmp_path):
    store, runs = Store(tmp_path), select([plan], {})
    for run, name in zip(runs, names(runs), strict=True):
        if name == "5 none 0" or (name.startswith("1") and run.spec.seed < 2):
            store.runs.add(record_of(run.spec), "run")
    left = [run for run in runs if run.result(store) is None]
    assert names(budget.spend(5, left, [plan], store, WorkerPool(Deep())).within) == ["5 supernorm 0"]


@pytest.mark.parametrize(
    ("dataset", "model", "parts"), [("zinc", "gine", MODERN), ("cora", "gcn", MODERN_NODES)]
)
def test_a_parameter_budget_is_planned_with_about_the_width_that_it_gets(dataset, model, parts):
    spec, facts = tiny(dataset, model, model__parameters=100_000, **parts), catalog.facts(dataset)
    sizes = Sizes(facts.outputs, facts.features, node_vocabulary=facts.node_vocabulary)
    width = closest_width(spec.model, lambda each: network_for(facts.task, each, spec.norm, sizes))
    assert cost.expected_width(spec) == pytest.approx(width, rel=0.25)


@pytest.mark.parametrize("schedule", ["cosine", "constant"])
def test_only_a_plateau_schedule_is_expected_to_stop_early(schedule):
    plateau, other = (
        cost.Costs().epochs(tiny(trainer__epochs=2000, trainer__schedule=each))
        for each in ("plateau", schedule)
    )
    assert plateau < other == 2000
