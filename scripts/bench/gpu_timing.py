"""What `make bench-gpu` measures: one network's step on a device, alone or beside others."""

import contextlib
import dataclasses
import functools
import statistics
import time
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from scripts import simulated_device
from scripts.bench.molecules import molecules
from scripts.bench.timing import CPU, Work
from supernorm.data import catalog
from supernorm.data.dataset import Dataset
from supernorm.data.edges import pack
from supernorm.planning.device_speed import EAGER, REPLAYED, LargeGraph, Step
from supernorm.settings import RunSpec
from supernorm.training.loop import Trainer
from supernorm.training.machine import device_module, release_memory, resolve_device, tuned
from supernorm.training.trainers import backbone_trainer

BATCHES = 10  # of training, for each one of validation
_ROUNDS = 3
_BACKENDS = {REPLAYED: "triton", "dgl": "dgl"}


def device_named(name: str) -> torch.device:
    if name == simulated_device.NAME:
        simulated_device.install()
    return resolve_device(name)


def dataset_for(spec: RunSpec) -> Dataset:
    return molecules(spec.dataset.name, BATCHES * spec.trainer.batch_size, spec.trainer.batch_size)


def _epoch(trainer: Trainer) -> tuple[float, float]:
    """Always the same batches. Reading the two losses waits for the device."""
    return trainer.train_epoch(0, 1e-4), trainer.evaluate(["valid"], 0)[0].loss


def _warmed_up(dataset: Dataset, spec: RunSpec, device: torch.device, way: str) -> Work:
    trainer = backbone_trainer(dataset, spec, device, _BACKENDS.get(way, "torch"))
    work: Work = functools.partial(_epoch, trainer)
    if way == "compiled":
        trainer.compile()
    elif way == "PyG":
        from scripts.bench.peer import peer_epoch

        work = peer_epoch(trainer.task, compiled=False)
    work()
    if way == REPLAYED:  # a step is recorded when its size comes for the second time
        work()
    return work


def _seconds(work: Work) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=_ROUNDS))


def time_step(spec: RunSpec, device: torch.device, way: str) -> Step:
    release_memory(device)
    dataset = dataset_for(spec)
    work = _warmed_up(dataset, spec, device, way)
    return Step(
        way=way,
        dataset=spec.dataset.name,
        model=spec.model.name,
        norm=spec.norm.name,
        layers=spec.model.layers,
        values=dataset.num_nodes / dataset.num_graphs * spec.trainer.batch_size * spec.model.width,
        seconds=_seconds(work) / BATCHES,
        bytes=getattr(device_module(device), "memory_reserved", lambda: None)(),
    )


def time_large_graph(device: torch.device, nodes: int, edges: int) -> LargeGraph:
    spec = RunSpec.model_validate(
        {"dataset": {"name": "pubmed"}, "model": {"name": "gcn"}, "norm": {"name": "batchnorm"}}
    )
    random, facts = np.random.default_rng(0), catalog.facts(spec.dataset.name)
    dataset = pack(
        dataclasses.replace(facts, outputs=2),
        [nodes],
        random.integers(nodes, size=(edges // 2, 2)),
        node_features=random.random((nodes, spec.model.width), np.float32),
        labels=random.integers(2, size=nodes),
        splits={"train": np.arange(nodes // 2), "valid": np.arange(nodes // 2, nodes // 2 + nodes // 100)},
    )
    work = _warmed_up(dataset, spec, device, EAGER)
    return LargeGraph(nodes=nodes, edges=edges, layers=spec.model.layers, seconds=_seconds(work))


def disagreement(spec: RunSpec, device: torch.device) -> float:
    """The larger relative gap between the device's two losses and the CPU's, after an epoch without dropout."""
    calm = {"layers": 2, "dropout": 0.0, "input_dropout": 0.0, "head_dropout": 0.0}
    spec = spec.model_copy(update={"model": spec.model.model_copy(update=calm)})
    found, expected = (
        np.array(_epoch(backbone_trainer(dataset_for(spec), spec, place, backend)))
        for place, backend in ((device, "auto"), (CPU, "torch"))
    )
    return float(np.abs(found / expected - 1).max())


@contextlib.contextmanager
def _as_worker(name: str) -> Iterator[torch.device]:
    device = device_named(name)
    with tuned(device, 1):
        yield device
    release_memory(device)


def steps_per_second(spec: RunSpec, name: str, way: str, barrier: Any, seconds: float) -> float:
    """In a worker: trains for so long, from the moment when all workers are ready."""
    with _as_worker(name) as device:
        work = _warmed_up(dataset_for(spec), spec, device, way)
        barrier.wait()
        start, epochs = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < seconds or not epochs:
            work()
            epochs += 1
        return epochs * BATCHES / spent


def fill_compilers_cache(spec: RunSpec, name: str) -> None:
    """In a worker."""
    with _as_worker(name) as device:
        _warmed_up(dataset_for(spec), spec, device, "compiled")
