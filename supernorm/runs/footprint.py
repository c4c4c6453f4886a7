"""Estimates the peak memory of a process that trains one run on a CPU, and what of that the machine has room for."""

import contextlib
import functools
import itertools
from collections.abc import Iterable
from pathlib import Path

import psutil

from supernorm.data import catalog, own
from supernorm.errors import InputError
from supernorm.runs.cost import load_of
from supernorm.runs.summary import gigabytes
from supernorm.settings import METHODS, DatasetSettings, RunOptions, RunSpec

_LIBRARIES = 5e8  # bytes, with torch, DGL and Numba loaded
_PER_EDGE = 40  # bytes, for the edge list and its sparse forms
_PER_WEIGHT = 20  # bytes: its value, gradient, two moments, and the best epoch's copy
# The tensors of nodes × width that a block holds for the backward pass; 1 for a layer that is not named.
_HELD_BY_CONVOLUTION = {"mlp": 2, "gat": 3, "gin": 3, "gsn": 3, "graphsnn": 4}
_HELD_BY_NORM = {"none": 0, "meannorm": 0, "supernorm": 2.4, "groupnorm": 4.2, "granola": 13}
_IN_FLIGHT = 5  # more of them, for the whole network
_FROM_HEAP = 32 << 20  # smaller tensors leave as much again in gaps, which the allocator keeps for reuse
_PER_PAIR = 16  # rows of that width for each edge of a link task's batch
_MARGIN = 1.25  # by which the estimate must exceed the room before a run is refused


@functools.cache
def _own_sizes(dataset: DatasetSettings) -> tuple[float, float, float, float]:
    """The settings hold a hash of the content, so a changed file is read again."""
    data = own.load(dataset).dataset
    values = 0 if data.node_features is None else data.node_features.size
    return data.num_nodes, len(data.source), values, len(data.splits["train"])


def _sizes(spec: RunSpec) -> tuple[float, float, float, float]:
    """The nodes, the edges, the input's values, and the graphs or edges to train on."""
    if spec.dataset.format and not spec.dataset.limit:
        return _own_sizes(spec.dataset)
    facts, (nodes, edges, batches, _) = catalog.facts(spec.dataset.name), load_of(spec)
    rows = edges / 2 if facts.task == "link" else batches * spec.trainer.batch_size
    return nodes, edges, nodes * (facts.features or 1), rows


def process_bytes(spec: RunSpec) -> float | None:
    """None for the appendix methods, whose networks are of other kinds."""
    model, task = spec.model, catalog.facts(spec.dataset.name).task
    if model.name in METHODS:
        return None
    nodes, edges, values, rows = _sizes(spec)
    batch = min(rows, spec.trainer.batch_size)
    at_once = nodes * batch / rows if task == "graph" else nodes
    blocks = 1 if spec.trainer.fanout else model.layers + 1  # sampling evaluates the whole graph
    tensors = (
        blocks * (_HELD_BY_CONVOLUTION.get(model.name, 1) + _HELD_BY_NORM.get(spec.norm.name, 1)) + _IN_FLIGHT
    )
    held = at_once * tensors * (2 if 4 * at_once * model.width < _FROM_HEAP else 1)
    held += (task == "link") * _PER_PAIR * batch
    weights = (model.layers + 1) * model.width**2
    return _LIBRARIES + 8 * values + _PER_EDGE * edges + 4 * held * model.width + _PER_WEIGHT * weights


def _group_limits() -> Iterable[int]:
    """What containers and Slurm grant through Linux's control groups, of either version."""
    root, groups = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for each in (group, *group.parents):
            for path in (root / each / "memory.max", root / "memory" / each / "memory.limit_in_bytes"):
                with contextlib.suppress(OSError, ValueError):
                    yield int(path.read_text())


def room(options: RunOptions) -> float:
    """The bytes that a command's jobs may take together."""
    if options.memory_gb:
        return options.memory_gb * 1e9
    return min([psutil.virtual_memory().total, *_group_limits()])


def _on_cpu(options: RunOptions) -> bool:
    from supernorm.training.machine import resolve_device  # loads torch

    return resolve_device(options.device).type == "cpu"


def is_too_large(spec: RunSpec, room: float) -> bool:
    return (process_bytes(spec) or 0) > _MARGIN * room


def require_room(spec: RunSpec, options: RunOptions) -> None:
    """A run on a GPU is let through: running out of its memory is an error that can be caught."""
    if is_too_large(spec, room(options)) and _on_cpu(options):
        raise InputError(
            f"The run needs about {gigabytes(process_bytes(spec) or 0)} of memory, and has "
            f"{gigabytes(room(options))}. Lower model.layers, model.width or trainer.batch_size, or sample a large "
            "graph with trainer.fanout=10. To try it anyway, set memory_gb higher."
        )


def fitting_workers(specs: Iterable[RunSpec], options: RunOptions, workers: int) -> int:
    """As many of the `workers` as have room for the largest runs at once."""
    if workers == 1:
        return 1
    space = room(options)
    needs = [process_bytes(spec) or _LIBRARIES for spec in specs]
    largest = sorted((need for need in needs if need <= _MARGIN * space), reverse=True)[:workers]
    fitting = sum(total <= space for total in itertools.accumulate(largest))
    return max(fitting, 1) if fitting < len(largest) and _on_cpu(options) else workers
