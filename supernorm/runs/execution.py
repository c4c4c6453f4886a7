"""Takes one run from its settings, or its checkpoint, to its record."""

import contextlib
import logging
import math
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from supernorm.data import catalog
from supernorm.data.arrays import fingerprint
from supernorm.data.prepared import dataset_of
from supernorm.errors import DataUnavailableError, StorageError, SuperNormError, interruptible
from supernorm.inference import saving
from supernorm.ops.backends import choose
from supernorm.runs import environment, orphans
from supernorm.runs.identity import canonical, identity, label
from supernorm.runs.monitors import monitor
from supernorm.runs.records import RunRecord
from supernorm.runs.store import Store
from supernorm.settings import METHODS, RunOptions, RunSpec
from supernorm.storage import explained, explained_if_full
from supernorm.training import checkpoint, inspection
from supernorm.training.loop import Trainer
from supernorm.training.machine import is_out_of_memory, memory_advice, release_after_epoch
from supernorm.training.trainers import backbone_trainer

log = logging.getLogger(__name__)


def execute(
    spec: RunSpec,
    options: RunOptions,
    store: Store,
    device: torch.device,
    should_stop: Callable[[], bool] = lambda: False,
    bar: bool = True,
    can_postpone: bool = False,
    require_room: Callable[[RunSpec, RunOptions], None] | None = None,
) -> RunRecord | None:
    """Trains and stores the record, a failed one if need be. The caller holds the run's claim.

    Returns None if `should_stop` ended it early, with a checkpoint to resume from. If the caller
    `can_postpone` the run, a lack of memory is raised, and leaves no record. `require_room` may fail the run
    before it takes any.
    """
    name, spec = label(spec), canonical(spec)
    path = store.checkpoint_path(identity(spec), options.keep)
    backend = choose(options.wanted_backend, device).name
    fields: dict[str, Any] = {
        "identity": identity(spec),
        "config": spec.model_dump(mode="json"),
        "metric": catalog.facts(spec.dataset.name).metric,
        "environment": environment.describe(device, backend, spec) | {"compiled": options.compile},
    }
    try:
        with interruptible(), explained_if_full():
            if require_room:
                require_room(spec, options)
            trainer = _trainer(spec, options, store, device)
            fields["environment"]["backend"] = trainer.backend  # `auto` depends on the task
            if spec.model.parameters:
                fields["config"]["model"]["width"] = trainer.task.spec.model.width
            _resume(trainer, path, name)
            if options.compile:
                trainer.compile()
            saved_at = epoch_start = time.monotonic()
            with monitor(spec, options, trainer.state.history.epochs, bar) as report:
                for values in trainer.epochs():
                    report(trainer.state.history.epochs, values)
                    release_after_epoch(device)
                    stopping, now = should_stop(), time.monotonic()
                    is_due = now - saved_at >= options.checkpoint_seconds
                    if stopping or is_due or orphans.outlasts_grace(now - epoch_start):
                        checkpoint.save(trainer.state, path)
                        saved_at = time.monotonic()
                    epoch_start = time.monotonic()
                    if stopping:
                        return None
            fields |= _outcome(trainer) | _extras(trainer, options, store) | trainer.record_fields()
    except (StorageError, DataUnavailableError):
        raise  # no fault of the run's
    except Exception as error:
        if can_postpone and is_out_of_memory(error):
            raise
        message = str(error) if isinstance(error, SuperNormError) else f"{type(error).__name__}: {error}"
        message = memory_advice(error, device) or message
        fields |= {"status": "failed", "error": message, "traceback": traceback.format_exc()}
    record = RunRecord(**fields)
    store.runs.add(record, name)
    if record.status != "failed":
        with contextlib.suppress(OSError):
            for leftover in [path, *path.parent.glob(f".{path.name}.*.partial")]:
                leftover.unlink(missing_ok=True)
    return record


def _trainer(spec: RunSpec, options: RunOptions, store: Store, device: torch.device) -> Trainer:
    splits = ("valid", "train", "test") if "curves" in options.keep else ("valid",)
    if "model" in options.keep:
        saving.check_savable(spec)
    if spec.model.name not in METHODS:
        return backbone_trainer(dataset_of(spec.dataset), spec, device, options.wanted_backend, splits)
    from supernorm.methods import build_trainer  # with dependencies that no other run needs

    return build_trainer(spec, device, options.wanted_backend, splits, store.root / "checkpoints")


def _resume(trainer: Trainer, path: Path, name: str) -> None:
    if not path.exists():
        return
    try:
        checkpoint.restore(trainer.state, path)
        log.info("%s resumes at epoch %d.", name, trainer.state.history.epochs)
    except checkpoint.DamagedCheckpointError as error:
        log.warning("%s It is kept with the suffix .damaged, and %s starts afresh.", error, name)
        with explained(path):
            path.replace(path.with_suffix(".damaged"))


def _rounded(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _outcome(trainer: Trainer) -> dict[str, Any]:
    history, task, test = trainer.state.history, trainer.task, trainer.test_best()
    fields: dict[str, Any] = {
        "status": "diverged" if trainer.diverged else "finished",
        "fingerprint": fingerprint(task.dataset),
        "provenance": task.dataset.provenance,
        "epochs": history.epochs,
        "parameters": sum(parameter.numel() for parameter in trainer.network.parameters()),
        "tasks_scored": task.tasks_scored,
        "skipped_batches": history.skipped_batches,
        "curves": {name: _rounded(values) for name, values in history.curves.items()},
    }
    if test is None or history.best_epoch is None:
        return fields
    fields |= {name: history.curves[name][history.best_epoch] for name in ("valid", "valid_loss")}
    fields["train_seconds_per_epoch"], fields["eval_seconds_per_epoch"] = _rounded(
        seconds / history.epochs for seconds in (history.train_seconds, history.eval_seconds)
    )
    if math.isnan(test.metric):  # finite on the validation split, NaN on the test split
        return fields | {"status": "diverged", "best_epoch": history.best_epoch}
    return fields | {"best_epoch": history.best_epoch, "test": test.metric, "test_loss": test.loss}


def _extras(trainer: Trainer, options: RunOptions, store: Store) -> dict[str, Any]:
    """Distances and weights cost next to nothing, so every run that has them keeps them."""
    fields: dict[str, Any] = {"kept": sorted({*options.keep, "distances", "weights"})}
    if trainer.state.history.best_epoch is None:
        return fields
    if "model" in options.keep:
        spec, content = trainer.task.spec, saving.serialised(trainer.task, trainer.network)
        fields["model"] = store.add_model(identity(spec), label(spec), content)
    fields["weights"] = {
        name: _rounded(means) for name, means in inspection.layer_weights(trainer.network).items()
    }
    if (embedded := inspection.node_embeddings(trainer.task, trainer.network)) is not None:
        fields["distances"] = inspection.class_distances(*embedded)
        if "embeddings" in options.keep:
            fields["embeddings"] = store.add_embeddings(identity(trainer.task.spec), *embedded)
    return fields
