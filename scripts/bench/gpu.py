"""Checks a device against the CPU, times Table 2's networks on it, and stores that for the planner and the report.

Usage: python -m scripts.bench.gpu [--device cuda] [--results results/local] [--minutes 7.5]
"""

import _thread
import argparse
import contextlib
import importlib.util
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import psutil
import torch

from scripts.bench import gpu_timing
from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.console import show_messages
from supernorm.errors import InputError, SuperNormError
from supernorm.ops.backends import choose
from supernorm.planning import filling
from supernorm.planning.device_speed import EAGER, KIND, REPLAYED, DeviceSpeed
from supernorm.reporting.devices import steps_table
from supernorm.runs import environment
from supernorm.runs.identity import digest
from supernorm.runs.records import Measurement
from supernorm.runs.store import Store
from supernorm.settings import RunOptions, RunSpec
from supernorm.training.machine import tuned
from supernorm.training.trainers import triton_serves

_TOLERANCE = 0.01  # on a loss after ten steps of Adam, which magnifies rounding errors
_MOST_JOBS = 8


class Workload(NamedTuple):
    """The pairs on a smaller and a larger batch, the `large_graph`'s nodes and edges, and each job's `seconds`."""

    small: list[RunSpec]
    large: list[RunSpec]
    large_graph: tuple[int, int] = (200_000, 4_000_000)
    seconds: float = 2.0


def table2() -> Workload:
    with configs():
        cells = plans_for(["table2"])[0].cells
    small, large = (
        [candidates[0].spec for key, candidates in cells.items() if (key.dataset, key.layers) == (name, 16)]
        for name in ("zinc", "ogbg-molhiv")
    )
    return Workload(small, large)


def _other_ways(device: torch.device) -> Iterator[str]:
    with contextlib.suppress(InputError):
        yield choose("dgl", device).name
    if importlib.util.find_spec("torch_geometric"):
        yield "PyG"


def _is_mps_running() -> bool:
    return any(each.info["name"].startswith("nvidia-cuda-mps") for each in psutil.process_iter(["name"], ""))


def _throughputs(
    spec: RunSpec, name: str, way: str, pool: Pool, workers: int, seconds: float
) -> dict[int, float]:
    rates = {}
    with multiprocessing.get_context("spawn").Manager() as manager:
        for jobs in (count for count in (1, 2, 4, _MOST_JOBS) if count <= workers):
            task = spec, name, way, manager.Barrier(jobs), seconds
            results = [pool.apply_async(gpu_timing.steps_per_second, task) for _ in range(jobs)]
            rates[jobs] = sum(_awaited(results))
    return {jobs: rate / rates[1] for jobs, rate in rates.items() if jobs > 1}


def _awaited(results: list[Any]) -> list[Any]:
    """Waits in short turns, so that the time limit can interrupt. One worker's error ends the wait for all."""
    while True:
        values = [result.get() for result in results if result.ready()]
        if len(values) == len(results):
            return values
        time.sleep(0.1)


def _workers(workload: Workload, device: torch.device) -> int:
    filled = filling.fill(filling.gpus_for(str(device)), workload.large, RunOptions())
    return len(filled.devices) if filled else joblib.cpu_count(only_physical_cores=True)


def measure(speed: DeviceSpeed, workload: Workload, name: str) -> Iterator[str]:
    """Fills `speed`, with what the planner needs first. After each result it yields a line about it."""
    device = gpu_timing.device_named(name)

    def timed(way: str, specs: list[RunSpec]) -> Iterator[str]:
        for spec in specs:
            speed.steps.append(step := gpu_timing.time_step(spec, device, way))
            yield f"{step.dataset}, {step.model} with {step.norm}, {way}: {step.seconds * 1e3:.2f} ms"

    with tuned(device, joblib.cpu_count(only_physical_cores=True)):
        for spec in workload.small:
            pair = f"{spec.model.name} with {spec.norm.name}"
            speed.disagreement[pair] = gap = gpu_timing.disagreement(spec, device)
            yield f"{pair}: {gap:.1e} from the CPU"
    workers = min(_workers(workload, device), _MOST_JOBS)
    with tuned(device, 1):
        speed.large_graph = gpu_timing.time_large_graph(device, *workload.large_graph)
        yield f"A large graph: {speed.large_graph.seconds * 1e3:.0f} ms"
        default = REPLAYED if triton_serves(device) else EAGER
        yield from timed(default, [*workload.small, *workload.large])
        if default != EAGER:  # which is bound by the host, and takes as long on either batch
            yield from timed(EAGER, workload.small)
        with_batchnorm = [spec for spec in workload.small if spec.norm.name == "batchnorm"]
        for way in _other_ways(device):
            yield from timed(way, with_batchnorm if way == "PyG" else workload.small)
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            typical = workload.large[len(workload.large) // 2]
            speed.throughputs = _throughputs(typical, name, default, pool, workers, workload.seconds)
            speed.shares_by_mps = _is_mps_running()
            yield "Timed several jobs at once. Compiling comes last, and takes longest."
            _awaited(
                [pool.apply_async(gpu_timing.fill_compilers_cache, (spec, name)) for spec in with_batchnorm]
            )
        yield from timed("compiled", with_batchnorm)
    speed.is_complete = True
    yield "Done."


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Ends the block as Ctrl-C would after so long, or when the process is asked to end."""
    timer = threading.Timer(seconds, _thread.interrupt_main, [signal.SIGTERM])
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    timer.start()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGTERM, before)


def bench(workload: Workload, name: str, store: Store, seconds: float) -> DeviceSpeed:
    """Each result replaces the stored measurement by a fuller one, so that even a kill loses nothing."""
    speed, device = DeviceSpeed(), gpu_timing.device_named(name)
    machine = environment.describe(device, "auto")
    subject = {"hardware": machine["hardware"]}
    stored: Path | None = None
    with _time_limit(seconds):
        for line in measure(speed, workload, name):
            record = Measurement(
                identity=digest([KIND, subject]),
                kind=KIND,
                subject=subject,
                values=speed.model_dump(mode="json"),
                environment=machine,
            )
            earlier, stored = stored, store.measurements.add(record, f"{KIND}-{device.type}")
            if earlier:
                earlier.unlink()
            print(line, file=sys.stderr, flush=True)
    print(f"## {machine['hardware']}\n\n{steps_table(speed).markdown()}")
    if stored:
        print(
            f"Stored {stored}. That folder's report shows it, and a GPU's also gives its plans their times."
        )
    return speed


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--device", default="cuda", help="cuda, cuda:N, mps, cpu, or sim for the simulated one"
    )
    parser.add_argument("--results", default="results/local", help="the folder that gets the measurement")
    parser.add_argument("--minutes", type=float, default=7.5, help="when to stop, keeping what is measured")
    options = parser.parse_args(words)
    show_messages()
    try:
        speed = bench(table2(), options.device, Store(options.results), 60 * options.minutes)
    except (SuperNormError, RuntimeError, MemoryError) as error:  # such as a full card, or no compiler
        print(f"Error: {error}", file=sys.stderr)
        return 2
    if wrong := [pair for pair, gap in speed.disagreement.items() if not (gap or 0) <= _TOLERANCE]:
        print(
            f"Error: {options.device} disagrees with the CPU on {', '.join(wrong)}. Run `make test-gpu`.",
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
