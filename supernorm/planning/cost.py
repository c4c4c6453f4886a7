"""Forecasts a run's time: a count of its work, corrected by a ridge regression on the logarithms of stored times."""

import functools
import json
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydantic

from supernorm.data import catalog
from supernorm.errors import InputError
from supernorm.planning.device_speed import OTHER_STAGES, REPLAYED, DeviceSpeed, speeds_in
from supernorm.runs.records import Measurement, RunRecord
from supernorm.settings import METHODS, ModelSettings, RunSpec

REFERENCE = Path(__file__).with_name("cost.json")  # `scripts/fit_costs.py` writes it
_PENALTY = 0.5  # a weight counts half once this many settings bear on it
_SPARED = 10.0  # a feature this large escapes the penalty

# Seconds on one core, for training one block of width 128.
_PER_NODE, _PER_EDGE, _PER_BATCH = 1.05e-6, 4.2e-8, 3.2e-4
_NODE_PASSES = 1.33
_PER_PAIR = 0.7 * _PER_NODE  # for the head of a link task
# Further parts, as multiples of a plain block.
_LINEAR_SKIP, _FEEDFORWARD, _GINE_IN_ONE_STEP, _GINE_BY_LAYER = 0.4, 2.5, 0.2, 1.2

# The methods' seconds per epoch on their own datasets: at the published width, and that width.
_METHODS = {
    "sign": (75, 512),
    "legnn": (20_000, 512),
    "infograph": (1.6, 512),
    "mvgrl": (1.6, 512),
    "deepauc": (200, 256),
    "pas": (750, 512),
}
_PER_TREE = 0.3
_GUESSED_GRAPHS = 1000

Weights = dict[str, float]


class Load(NamedTuple):
    """What a run holds: all nodes and edges, and the training batches of an epoch. `share` is of the whole dataset."""

    nodes: float
    edges: float
    batches: int
    share: float


def load_of(spec: RunSpec) -> Load:
    """Sizes that the catalog lacks are guessed."""
    facts = catalog.facts(spec.dataset.name)
    graphs = facts.graphs or _GUESSED_GRAPHS
    nodes = facts.nodes or 25 * graphs
    limit = (40 if facts.task == "graph" else 120) if spec.dataset.generated else spec.dataset.limit
    share = min(1, limit / (graphs if facts.task == "graph" else nodes)) if limit else 1
    batches = (
        1
        if facts.task == "node"
        else math.ceil((facts.train_size or graphs) * share / spec.trainer.batch_size)
    )
    return Load(share * nodes, share * (facts.edges or 2 * nodes), batches, share)


def is_guessed(spec: RunSpec) -> bool:
    """Whether the catalog lacks the size of the run's dataset."""
    return catalog.facts(spec.dataset.name).nodes is None


def square_matrices(model: ModelSettings) -> float:
    """The weights of all blocks and of the stages around them, in matrices of width × width."""
    per_block = 1 if model.name in ("gcn", "gat", "graphsage") else 2
    if model.edge_features and model.name != "gine":
        per_block += 1
    if model.skip == "linear":
        per_block += 1
    if model.feedforward:
        per_block += 4
    return model.layers * per_block + 1


def expected_width(spec: RunSpec) -> int:
    """With `model.parameters`, about the width that the run will find."""
    model, facts = spec.model, catalog.facts(spec.dataset.name)
    if not model.parameters:
        return model.width
    inputs = (
        sum(facts.node_vocabulary) or facts.features or (0 if facts.task == "graph" else load_of(spec).nodes)
    )
    if model.input_stage == "none" and model.skip == "linear":  # the skip reads the features too
        inputs *= 2
    matrices = square_matrices(model)
    return max(round((math.sqrt(inputs**2 + 4 * matrices * model.parameters) - inputs) / (2 * matrices)), 2)


def _suits_one_step(spec: RunSpec) -> bool:
    """Whether the backend `fused` is likely to run such a GINE network as one step."""
    model, is_on_graphs = spec.model, catalog.facts(spec.dataset.name).task == "graph"
    is_plain = model.skip in ("none", "every") and not (model.feedforward or model.parameters)
    return (
        is_on_graphs
        and is_plain
        and model.width in (64, 128)
        and spec.norm.name in ("batchnorm", "supernorm")
    )


def _block_size(spec: RunSpec) -> float:
    """The work of one of the run's blocks, as a multiple of a plain block's."""
    # Each square matrix of GRANOLA's GIN layers and its two MLPs counts as another block.
    norm = 2 * spec.norm.gnn_layers + 5 if spec.norm.name == "granola" else 0
    size = 1.0 + norm
    if spec.model.name == "gine":
        size += _GINE_IN_ONE_STEP if _suits_one_step(spec) else _GINE_BY_LAYER
    if spec.model.skip == "linear":
        size += _LINEAR_SKIP
    if spec.model.feedforward:
        size += _FEEDFORWARD + 2 * norm
    return size


def _pass_seconds(nodes: float, edges: float, width: float = 1) -> float:
    """For one block over these nodes, with the `width` in multiples of 128."""
    return width * (nodes * _PER_NODE * (1 + width) / 2 + edges * _PER_EDGE)


def _counted_seconds(spec: RunSpec) -> float:
    """One epoch's, before the correction."""
    model, (nodes, edges, batches, share) = spec.model, load_of(spec)
    if model.name == "forest":
        return share * spec.method.trees * _PER_TREE
    if model.name in _METHODS:
        full, full_width = _METHODS[model.name]
        return share * full * (model.width / full_width) ** 1.5
    # How often an epoch goes over all nodes; an evaluation counts as a third.
    facts = catalog.facts(spec.dataset.name)
    passes = {"graph": 0.85, "node": _NODE_PASSES, "link": batches + 0.33}[facts.task]
    width = expected_width(spec) / 128
    block = passes * _pass_seconds(nodes, edges, width) + batches * _PER_BATCH
    pairs = 2 * share * (facts.train_size or 0) if facts.task == "link" else 0
    return (model.layers * _block_size(spec) + OTHER_STAGES) * block + pairs * _PER_PAIR * width * (
        1 + width
    ) / 2


def _measured_seconds(spec: RunSpec, speed: DeviceSpeed) -> float:
    """One epoch's on a measured device: the time of its steps, or of its work if that keeps the device busy."""
    model, (nodes, _, batches, share), facts = spec.model, load_of(spec), catalog.facts(spec.dataset.name)
    large = speed.large_graph
    assert large
    counted = (large.layers + OTHER_STAGES) * _NODE_PASSES * _pass_seconds(large.nodes, large.edges)
    steps = _NODE_PASSES if facts.task == "node" else batches
    graphs = share * (facts.graphs or _GUESSED_GRAPHS)
    values = (
        nodes * min(1, spec.trainer.batch_size / graphs) * expected_width(spec)
        if facts.task == "graph"
        else 0
    )
    blocks = 2 * model.layers if model.feedforward else model.layers  # it launches about as much as a block
    if speed.replays and facts.task == "graph" and spec.takes_padding:
        return steps * speed.step_seconds(model.name, spec.norm.name, blocks, values, REPLAYED)
    launching = steps * speed.step_seconds(model.name, spec.norm.name, blocks, values)
    return max(launching, _counted_seconds(spec) * large.seconds / counted)


def _stops_early(spec: RunSpec) -> bool:
    return spec.trainer.schedule == "plateau" and bool(spec.trainer.min_lr) and spec.model.name not in METHODS


def _usual_epochs(spec: RunSpec) -> float:
    """The stop rule waits out its patience once for each halving of the rate, and improvements add half as much."""
    halvings = max(1, math.ceil(math.log2(spec.trainer.lr / spec.trainer.min_lr)))
    return 1.5 * halvings * (spec.trainer.patience + 1)


def _features(spec: RunSpec, keep: Sequence[str] = (), machine: str = "") -> Weights:
    """A name that no stored run has, such as a new norm's, gets no weight, and so costs the average."""
    data, model = spec.dataset.name + spec.dataset.content, spec.model
    names = [
        f"dataset {data}, width {expected_width(spec)}",
        f"model {model.short_name}",
        f"norm {spec.norm.short_name}",
    ]
    return {
        f"machine {machine}": _SPARED,
        f"dataset {data}": _SPARED if is_guessed(spec) else 1.0,
        **dict.fromkeys(names, 1.0),
        f"dataset {data}, depth": math.log((model.layers + 2) / 6),
        "curves": float("curves" in keep),
    }


def _factor(weights: Mapping[str, float], features: Weights) -> float:
    return math.exp(sum(weights.get(name, 0) * value for name, value in features.items()))


class Costs(NamedTuple):
    """The weights that correct an epoch's seconds and the count of epochs, and the machine to forecast for.

    A device that is `measured` needs no weights for its speed.
    """

    speed: Weights = {}
    length: Weights = {}
    hardware: str = ""
    device: str = "cpu"
    measured: DeviceSpeed | None = None

    def epochs(self, spec: RunSpec) -> float:
        if _stops_early(spec):
            return min(spec.trainer.epochs, _usual_epochs(spec) * _factor(self.length, _features(spec)))
        if spec.model.name in METHODS and spec.method.first_seed not in (None, spec.seed):
            return max(spec.method.second_epochs, 1)  # another seed's run trains the first stage
        return 1 if spec.model.name == "forest" else spec.trainer.epochs

    def seconds(self, spec: RunSpec, keep: Sequence[str] = (), threads: int = 1) -> float:
        if self.measured and spec.model.name != "forest":  # which is fitted on the host
            epoch = _measured_seconds(spec, self.measured) * _factor(self.speed, {"curves": "curves" in keep})
        else:
            epoch = _counted_seconds(spec) * _factor(self.speed, _features(spec, keep, self.hardware))
        return 0.1 + self.epochs(spec) * epoch / _speed_up(self.device, threads)


def _speed_up(device: str, threads: int) -> float:
    return math.sqrt(threads) if device == "cpu" else 1


@functools.cache
def reference() -> Costs:
    """Fitted to `results/reference`."""
    return Costs(**json.loads(REFERENCE.read_text(encoding="utf-8")))


def timed_spec(record: RunRecord) -> RunSpec | None:
    """The settings of a run whose time tells something. Start-up dominates a short one."""
    try:
        spec = RunSpec.model_validate(record.config)
        catalog.facts(spec.dataset.name)
    except (pydantic.ValidationError, InputError):  # from a later version
        return None
    short = (
        (record.epochs < 50 and spec.model.name not in METHODS)
        or spec.dataset.limit
        or spec.dataset.generated
    )
    return spec if record.status == "finished" and 0 < record.seconds < math.inf and not short else None


def _refitted(prior: Mapping[str, float], samples: Iterable[tuple[Weights, float]], free: str) -> Weights:
    """From features and the ratios that they should give. Only the weights whose names start with `free` move.

    Runs with equal features count as one, at their mean.
    """
    groups: dict[tuple[tuple[str, float], ...], list[float]] = {}
    for features, ratio in samples:
        groups.setdefault(tuple(features.items()), []).append(ratio)
    if not groups:
        return dict(prior)
    names = sorted({name for features in groups for name, _ in features if name.startswith(free)})
    design = np.array([[row.get(name, 0) for name in names] for row in map(dict, groups)])
    start = np.array([prior.get(name, 0) for name in names])
    misses = np.log([statistics.fmean(ratios) / _factor(prior, dict(row)) for row, ratios in groups.items()])
    change = np.linalg.solve(design.T @ design + _PENALTY * np.eye(len(names)), design.T @ misses)
    return {**prior, **dict(zip(names, (start + change).round(4).tolist(), strict=True))}


def _moved(costs: Costs, runs: Iterable[tuple[RunRecord, RunSpec, str, str]], free: str = "") -> Costs:
    """Each run comes with the hardware and the kind of device that its time stands for."""
    speeds, lengths = [], []
    for record, spec, hardware, kind in runs:
        seconds = record.seconds / record.epochs * _speed_up(kind, record.environment.get("threads") or 1)
        if kind == costs.device:  # what is slow on a CPU need not be on a GPU
            speeds.append((_features(spec, record.kept, hardware), seconds / _counted_seconds(spec)))
        if _stops_early(spec) and _usual_epochs(spec) < spec.trainer.epochs:
            lengths.append((_features(spec), record.epochs / _usual_epochs(spec)))
    return costs._replace(
        speed=_refitted(costs.speed, speeds, free), length=_refitted(costs.length, lengths, free)
    )


def fit(records: Iterable[RunRecord], prior: Costs, device: str = "auto") -> Costs:
    """Moves the `prior` towards the records, for the machine of the latest one that ran on such a `device`.

    A run on data of a guessed size says nothing of the machine, so it corrects only its own dataset's weights.
    """
    sized, guessed = [], []
    for record in sorted(records, key=lambda record: record.written_at):
        if not (spec := timed_spec(record)):
            continue
        hardware, kind = (
            str(record.environment.get(*part)) for part in (("hardware", "unknown"), ("device", "cpu"))
        )
        is_wanted = device.partition(":")[0] in ("auto", kind)
        if not is_guessed(spec):
            sized.append((record, spec, hardware, kind))
            prior = prior._replace(hardware=hardware, device=kind) if is_wanted else prior
        elif is_wanted:
            guessed.append((record, spec))
    as_here = [(record, spec, prior.hardware, prior.device) for record, spec in guessed]
    return _moved(_moved(prior, sized), as_here, free="dataset ")


def on_device(costs: Costs, record: Measurement, speed: DeviceSpeed) -> Costs:
    hardware, device = (str(record.environment.get(name)) for name in ("hardware", "device"))
    return costs._replace(hardware=hardware, device=device, measured=speed)


def with_measurement(costs: Costs, measurements: Iterable[Measurement], device: str) -> Costs:
    """For the latest of the measured GPUs that is such a `device`, if there is one."""
    for record, speed in reversed(speeds_in(measurements)):
        kind = record.environment.get("device")
        if speed.can_forecast and kind != "cpu" and device.partition(":")[0] in ("auto", kind):
            return on_device(costs, record, speed)
    return costs
