"""The page of the GPUs that `make bench-gpu` has measured."""

import statistics
from collections.abc import Sequence

from supernorm.planning import cost
from supernorm.planning.device_speed import EAGER, DeviceSpeed, speeds_in
from supernorm.planning.worker_pool import WorkerPool
from supernorm.prose import counted
from supernorm.reporting.results import Results, dataset_title
from supernorm.reporting.tables import Table, listed, markdown_text
from supernorm.runs.jobs import Run
from supernorm.runs.records import Measurement
from supernorm.runs.store import Store
from supernorm.runs.summary import duration
from supernorm.settings.registry import CONVOLUTIONS, NORMS


def device_title(record: Measurement, speed: DeviceSpeed) -> str:
    hardware = str(record.environment.get("hardware"))
    return f"{hardware} with the Multi-Process Service" if speed.shares_by_mps else hardware


def latest_speeds(store: Store) -> dict[str, tuple[Measurement, DeviceSpeed]]:
    """Each device's latest measurement, under its title."""
    return {device_title(*each): each for each in speeds_in(store.measurements)}


def steps_table(speed: DeviceSpeed) -> Table:
    columns = list(dict.fromkeys((step.way, step.dataset) for step in speed.steps))
    seconds = {(step.model, step.norm, step.way, step.dataset): step.seconds for step in speed.steps}
    pairs = list(dict.fromkeys((step.model, step.norm) for step in speed.steps))
    rows, ratios = [], []
    for model, norm in pairs:
        times = (seconds.get((model, norm, *column)) for column in columns)
        title = f"{CONVOLUTIONS[model].title}, {NORMS[norm].title}"
        rows.append([title, *("" if time is None else f"{time * 1e3:.2f}" for time in times)])
    for way, dataset in columns:
        both = [(seconds.get((*pair, way, dataset)), seconds.get((*pair, EAGER, dataset))) for pair in pairs]
        found = [own / eager for own, eager in both if own and eager]
        ratios.append(f"{statistics.geometric_mean(found):.2f}" if found and way != EAGER else "")
    header = ["Network", *(f"{dataset_title(dataset)}, {way}" for way, dataset in columns)]
    if any(ratios):
        rows.append(["÷ eager (geometric mean)", *ratios])
    return Table(header, rows, notes=_notes(speed))


def _notes(speed: DeviceSpeed) -> list[str]:
    notes = []
    if speed.steps:
        notes.append(
            "Milliseconds for a training batch of generated molecules, with its share of the validation, at "
            f"{counted(speed.steps[0].layers, 'layer')}. Eager and compiled are the backend torch."
        )
    if speed.replays:
        notes.append("Replayed is the default there: the backend triton, with each step as one CUDA graph.")
    if gaps := list(speed.disagreement.values()):
        worst = "not finite" if None in gaps else f"{max(gap or 0 for gap in gaps):.1e}"
        notes.append(
            f"The largest relative gap to the CPU's losses, in {counted(len(gaps), 'network')}: {worst}."
        )
    if speed.throughputs:
        jobs, gains = map(str, speed.throughputs), [f"{gain:.2f}" for gain in speed.throughputs.values()]
        notes.append(
            f"With {listed(jobs)} jobs at a time, the device does {', '.join(gains)} times one job's work."
        )
    if large := speed.large_graph:
        notes.append(
            f"An epoch of a {large.layers}-layer GCN on a random graph of {large.nodes:,} nodes and "
            f"{large.edges:,} edges takes {large.seconds * 1e3:.0f} ms."
        )
    if not speed.is_complete:
        notes.append("The measurement was cut short.")
    return notes


def hours_table(experiments: Sequence[Results], store: Store) -> Table:
    """The planner's forecast for every run of each experiment, stored or not."""
    pools = {}
    for title, (record, speed) in latest_speeds(store).items():
        if speed.can_forecast and record.environment.get("device") != "cpu":
            costs = cost.on_device(cost.reference(), record, speed)
            for jobs in sorted({1, max(speed.throughputs, key=speed.throughput, default=1)}):
                pools[f"{title}, {counted(jobs, 'job')}"] = WorkerPool(costs, jobs, gpus=1)
    rows = []
    for results in experiments if pools else ():
        runs = {job.identity: job for _, job in results.plan.jobs(store) if isinstance(job, Run)}.values()
        if runs and results.plan.name.startswith(("table", "figure")):
            times = (duration(pool.wall_seconds(runs)) for pool in pools.values())
            rows.append([results.name, f"{len(runs):,}", *times])
    notes = ["These are forecasts. Those for large graphs and for the appendix methods are rough."]
    return Table(["Experiment", "Runs", *pools], rows, notes=notes if rows else [])


def devices_page(experiments: Sequence[Results], store: Store) -> str | None:
    """None if no device was measured."""
    sections = []
    for title, (record, speed) in latest_speeds(store).items():
        host, versions = record.environment.get("processor"), record.environment.get("versions", {})
        machine = markdown_text(f"Host: {host}, with torch {versions.get('torch')}.")
        sections.append(f"## {markdown_text(title)}\n\n{machine}\n\n{steps_table(speed).markdown()}")
    if hours := hours_table(experiments, store).markdown():
        sections.append(f"## The time of each table and figure\n\n{hours}")
    return "\n".join(["# Speed on a GPU\n", *sections]) if sections else None
