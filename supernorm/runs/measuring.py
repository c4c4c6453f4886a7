"""Takes the measurements that need no full training run."""

import time
from typing import Any

import torch

from supernorm.data import fingerprint, splits, statistics
from supernorm.data.dataset import Dataset
from supernorm.data.prepared import dataset_of
from supernorm.factors.compute import edge_factors
from supernorm.runs import environment
from supernorm.runs.expressivity import expressivity
from supernorm.runs.jobs import Probe
from supernorm.runs.records import Measurement
from supernorm.settings import DatasetSettings, RunSpec
from supernorm.training.loop import Trainer
from supernorm.training.memory import peak_bytes
from supernorm.training.tasks import build_task

TIMED_EPOCHS = 5


def _factor_time(dataset: Dataset) -> dict[str, Any]:
    """The faster of two calls, since the first may compile; one call where that takes over a minute."""
    times: list[tuple[float, float]] = []
    while len(times) < 2 and not (times and times[0][0] > 60):
        wall, cpu = time.perf_counter(), time.process_time()
        edge_factors(dataset.source, dataset.target, dataset.num_nodes, progress=True)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return dict(zip(("seconds", "cpu_seconds"), min(times), strict=True))


def _cost(spec: RunSpec, device: torch.device, backend: str) -> dict[str, Any]:
    """Each timed epoch's seconds, after one untimed epoch; the parameters; a training step's peak memory."""
    trainer = Trainer(build_task(spec, device), backend)
    history, totals = trainer.state.history, []
    for _ in zip(range(TIMED_EPOCHS + 1), trainer.epochs(), strict=False):
        totals.append((history.train_seconds, history.eval_seconds))
    train, evaluation = torch.tensor(totals, dtype=torch.float64, device="cpu").diff(dim=0).T.tolist()
    return {
        "train_seconds": train,
        "eval_seconds": evaluation,
        "parameters": sum(parameter.numel() for parameter in trainer.network.parameters()),
        "peak_bytes": peak_bytes(lambda: trainer.train_epoch(0, 0.0, batches=1), device),
    }


def measure(probe: Probe, device: torch.device, backend: str) -> Measurement:
    if probe.kind == "cost":
        spec = RunSpec.model_validate(probe.subject)
        dataset, values = dataset_of(spec.dataset), _cost(spec, device, backend)
    else:
        dataset, device = dataset_of(DatasetSettings(**probe.subject)), torch.device("cpu")
        kinds = {
            "statistics": statistics,
            "split": lambda dataset: {"bins": splits.density_table(dataset)},
            "factor-time": _factor_time,
            "expressivity": expressivity,
        }
        values = kinds[probe.kind](dataset)
    return Measurement(
        identity=probe.identity,
        kind=probe.kind,
        subject=probe.subject,
        values=values,
        fingerprint=fingerprint(dataset),
        provenance=dataset.provenance,
        environment=environment.describe(device, backend),
    )
