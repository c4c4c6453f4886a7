"""Works through a list of jobs. Any number of workers may share one list and one results folder."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import joblib

from supernorm.errors import DeviceBusyError, StorageError, SuperNormError
from supernorm.runs import orphans
from supernorm.runs.jobs import Job, MeasurementJob, Run, specs_of
from supernorm.runs.postponed import Postponed
from supernorm.runs.store import Store
from supernorm.runs.summary import describe
from supernorm.settings import RunOptions, RunSpec

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


def threads_per_job(options: RunOptions, jobs: int) -> int:
    """The cores that this process may use, shared among the jobs, unless `threads` says otherwise."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    share = max(1, joblib.cpu_count(only_physical_cores=True) // jobs)
    return options.threads or (min(share, int(limit)) if limit.isdigit() and int(limit) else share)


@dataclass(frozen=True)
class Worklist:
    """The jobs that the workers of one launch draw on.

    Attributes:
        sharing: how many workers share one machine.
        deadline: when to stop, as `time.time()` counts.
        silent: the caller reports each run's outcome itself.
        old_failures: how often each run had failed before. A run that fails now is not tried again.
        devices: each worker's GPU, where the sweep has filled them; otherwise `options.device` decides.
        first_slot: the number of a worker in the calling process, by which it takes one of several GPUs.
        postponed: where to note a lack of memory, if the caller will try again with fewer workers.
        require_room: fails a run that the worker's machine has no memory for.
    """

    jobs: list[Job]
    options: RunOptions
    sharing: int = 1
    deadline: float | None = None
    silent: bool = False
    old_failures: dict[str, int] = field(default_factory=dict)
    devices: tuple[str, ...] = ()
    first_slot: int = 0
    postponed: Postponed | None = None
    require_room: Callable[[RunSpec, RunOptions], None] | None = None

    def should_stop(self) -> bool:
        return orphans.is_orphaned() or (self.deadline is not None and time.time() >= self.deadline)

    def failure(self, job: Job, store: Store) -> str | None:
        """Why the job failed in this sweep, if it did."""
        failures = store.failures(job.identity)[self.old_failures.get(job.identity, 0) :]
        return failures[-1].error if failures and job.result(store) is None else None

    def is_due(self, job: Job, store: Store) -> bool:
        """Whether no worker of this sweep has finished the job, failed at it or postponed it."""
        if self.postponed is not None and job.identity in self.postponed:
            return False
        return job.result(store) is None and self.failure(job, store) is None


def failure_counts(jobs: list[Job], store: Store) -> dict[str, int]:
    return {job.identity: len(failures) for job in jobs if (failures := store.failures(job.identity))}


def try_layers(specs: Sequence[RunSpec], device: "torch.device") -> None:
    """Calls each of the user's own layers once, on two small graphs."""
    from supernorm.nn.layer_checks import try_layer  # loads torch, which planning does without

    layers = [
        (*layer, spec.model.width, spec.model.edge_features)
        for spec in specs
        for layer in spec.custom_layers().items()
    ]
    for group, layer, width, with_edge_features in {repr(each): each for each in layers}.values():
        try_layer(group, layer, width, device, with_edge_features)


def _start(worklist: Worklist, slot: int) -> tuple["torch.device", str]:
    """A worker's device and backend, once they and the user's layers have been tried."""
    from supernorm.ops.backends import choose  # these load torch, which planning does without
    from supernorm.training.machine import resolve_device

    name = worklist.devices[slot % len(worklist.devices)] if worklist.devices else worklist.options.device
    device = resolve_device(name, slot, announced=True)
    backend = choose(worklist.options.wanted_backend, device).name  # fails here, and not once per run
    try_layers(specs_of(worklist.jobs), device)
    return device, backend


def work(worklist: Worklist, slot: int, store: Store, patient: bool = True) -> dict[str, str]:
    """Does every job that no one else holds, and returns the errors of measurements by identity.

    A `patient` worker then waits for the jobs that others hold, and takes over any whose holder dies.
    """
    from supernorm.runs.execution import execute  # these load torch, which planning does without
    from supernorm.runs.measuring import measure
    from supernorm.training.machine import is_out_of_memory, memory_advice, release_memory, tuned

    options, postponed, errors = worklist.options, worklist.postponed, {}
    try:
        device, backend = _start(worklist, slot)
    except Exception as error:
        if postponed is None or not (isinstance(error, DeviceBusyError) or is_out_of_memory(error)):
            raise
        log.info("Worker %d found no room to start, and leaves its runs to the others.", slot + 1)
        postponed.add(f"worker-{slot}")
        return {}

    def train(run: Run, position: str) -> None:
        wanted = options.model_copy(
            update={"keep": sorted({*options.keep, *run.keep}), "device": str(device)}
        )
        try:
            record = execute(
                run.spec,
                wanted,
                store,
                device,
                worklist.should_stop,
                bar=worklist.sharing == 1,
                can_postpone=postponed is not None,
                require_room=worklist.require_room,
            )
        except Exception as error:
            if postponed is None or not is_out_of_memory(error):
                raise
            postponed.add(run.identity)
            outcome = "out of memory; it waits until fewer jobs run beside it"
        else:
            outcome = describe(record, options.hide_test) if record else "stopped at a checkpoint"
        log.log(logging.DEBUG if worklist.silent else logging.INFO, "%s%s: %s", position, run.label, outcome)

    def perform(job: Job, number: int) -> None:
        position = f"[{number}/{len(worklist.jobs)}] " if len(worklist.jobs) > 1 else ""
        if isinstance(job, Run):
            train(job, position)
        elif isinstance(job, MeasurementJob):
            try:
                store.measurements.add(measure(job, device, backend), job.label)
                log.info("%s%s: measured", position, job.label)
            except StorageError:
                raise
            except (SuperNormError, RuntimeError, MemoryError) as error:
                errors[job.identity] = memory_advice(error, device) or str(error)

    def attempt(job: Job, number: int) -> bool:
        """False if another worker holds the job."""
        if job.result(store) is not None:
            return True
        with store.claim(job.identity) as claimed:
            store.refresh()
            if claimed and worklist.is_due(job, store):
                perform(job, number)
                release_memory(device)
            return claimed

    with tuned(device, threads_per_job(options, worklist.sharing)):
        waiting = list(enumerate(worklist.jobs, 1))
        while waiting:
            waiting = [(n, job) for n, job in waiting if not worklist.should_stop() and not attempt(job, n)]
            held = (job for _, job in waiting if store.is_running(job.identity))
            if patient and worklist.sharing == 1 and (awaited := next(held, None)):
                log.info("Waiting for %s, which another process is running.", awaited.label)
            while patient and waiting and all(store.is_running(job.identity) for _, job in waiting):
                if worklist.should_stop():
                    break
                time.sleep(0.5)
            if not patient:
                break
    return errors
