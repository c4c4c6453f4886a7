"""A rough forecast of a run's time, good for ordering runs and for an estimate within a factor of two."""

import itertools
import math
import statistics
from collections.abc import Iterable

import pydantic

from supernorm.data import catalog
from supernorm.runs.records import RunRecord
from supernorm.settings import METHODS, RunSpec

# Seconds on one core of an AMD EPYC, for training one block of width 128.
_PER_NODE, _PER_EDGE, _PER_BATCH = 1.05e-6, 4.2e-8, 3.2e-4
_MODELS = {"gat": 1.4, "gin": 1.9, "gsn": 2.1, "graphsnn": 2.1, "mlp": 1.7}
_NORMS = {
    "none": -0.15,
    "graphnorm": 0.3,
    "unitynorm": 0.8,
    "groupnorm": 1.2,
    "pairnorm": 0.2,
    "exprenorm": 0.1,
    "supernorm": 0.2,
}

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


def _epoch_seconds(spec: RunSpec) -> float:
    facts, model = catalog.facts(spec.dataset.name), spec.model
    graphs = facts.graphs or 1000
    nodes = facts.nodes or 25 * graphs
    edges = facts.edges or 2 * nodes
    limit = (40 if facts.task == "graph" else 120) if spec.dataset.generated else spec.dataset.limit
    share = min(1, limit / (graphs if facts.task == "graph" else nodes)) if limit else 1
    if model.name == "forest":
        return share * spec.method.trees * _PER_TREE
    if model.name in _METHODS:
        full, full_width = _METHODS[model.name]
        return share * full * (model.width / full_width) ** 1.5
    batches = math.ceil((facts.train_size or graphs) * share / spec.trainer.batch_size)
    # How often an epoch goes over all nodes; an evaluation counts as a third.
    passes, batches = {"graph": (0.85, batches), "node": (1.33, 1), "link": (batches + 0.33, batches)}[
        facts.task
    ]
    width = model.width / 128
    per_node = (
        _PER_NODE * width * (_MODELS.get(model.name, 1) * (1 + width) / 2 + _NORMS.get(spec.norm.name, 0))
    )
    block = passes * share * (nodes * per_node + edges * _PER_EDGE * width) + batches * _PER_BATCH
    return (model.layers + 2) * block


def seconds(spec: RunSpec) -> float:
    """On one core. The stop rule tends to end a run after about 14 times its patience."""
    trainer = spec.trainer
    epochs = min(trainer.epochs, 14 * (trainer.patience + 1)) if trainer.min_lr else trainer.epochs
    if spec.model.name in METHODS:
        epochs = 1 if spec.model.name == "forest" else trainer.epochs
        if spec.method.first_seed not in (None, spec.seed):  # another seed's run trains the first stage
            epochs = max(spec.method.second_epochs, 1)
    return 0.1 + epochs * _epoch_seconds(spec)


def _slowness(record: RunRecord) -> float | None:
    """A run's time over the model's. Start-up dominates a short run, which therefore tells nothing."""
    try:
        spec = RunSpec.model_validate(record.config)
    except pydantic.ValidationError:  # from a later version
        return None
    short = record.epochs < 50 or spec.dataset.limit or spec.dataset.generated
    if record.status != "finished" or short or spec.dataset.name not in catalog.NAMES:
        return None
    return record.seconds / record.epochs / _epoch_seconds(spec)


def forecast(specs: Iterable[RunSpec], past: Iterable[RunRecord], threads: int) -> tuple[float, bool]:
    """The runs' total seconds in one job, and whether `past` runs set the machine's speed."""
    latest_first = sorted(past, key=lambda record: record.written_at, reverse=True)
    recent = list(itertools.islice(filter(None, map(_slowness, latest_first)), 20))
    total = sum(map(seconds, specs))
    return (total * statistics.median(recent), True) if recent else (total / threads**0.5, False)
