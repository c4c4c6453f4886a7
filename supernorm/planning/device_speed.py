"""What `make bench-gpu` measures on a device, and the times that follow from it."""

import contextlib
import statistics
from collections.abc import Iterable

import numpy as np
import pydantic

from supernorm.runs.records import Measurement

KIND = "device-speed"
EAGER, REPLAYED = "eager", "replayed"
OTHER_STAGES = 2  # the input stage, the head and the optimiser cost about as much as so many blocks


class Step(pydantic.BaseModel):
    """A training batch, with its share of the validation.

    Attributes:
        way: `replayed` on the backend `triton`, `eager` or `compiled` on `torch`, `dgl`, or `PyG`.
        values: the batch's nodes times the network's width.
        bytes: what torch has taken from the device, where it tells.
    """

    way: str
    dataset: str
    model: str
    norm: str
    layers: int
    values: float
    seconds: float
    bytes: int | None = None


class LargeGraph(pydantic.BaseModel):
    """An epoch of a GCN of width 128 on one graph, which is large enough to keep the device busy."""

    nodes: int
    edges: int
    layers: int
    seconds: float


class DeviceSpeed(pydantic.BaseModel):
    """A measurement's `values`. One that was cut short lacks the later ones.

    Attributes:
        disagreement: by backbone and norm, the relative gap between the device's losses and the CPU's.
        throughputs: by the number of jobs at a time, how many times one job's work they do together. They
            are replayed where the device can.
        shares_by_mps: whether those jobs ran under NVIDIA's Multi-Process Service.
    """

    disagreement: dict[str, float | None] = {}
    steps: list[Step] = []
    large_graph: LargeGraph | None = None
    throughputs: dict[int, float] = {}
    shares_by_mps: bool = False
    is_complete: bool = False

    @property
    def can_forecast(self) -> bool:
        return self.large_graph is not None and any(step.way == EAGER for step in self.steps)

    @property
    def replays(self) -> bool:
        return any(step.way == REPLAYED for step in self.steps)

    def step_seconds(self, model: str, norm: str, layers: int, values: float, way: str = EAGER) -> float:
        """Linear in the depth and in the batch's `values`. A pair that was not timed costs its kin's average."""
        timed = [step for step in self.steps if step.way == way]
        timed = [step for step in timed if step.norm == norm] or timed
        timed = [step for step in timed if step.model == model] or timed
        sizes, times = zip(
            *((step.values, step.seconds / (step.layers + OTHER_STAGES)) for step in timed), strict=True
        )
        slope = max(statistics.linear_regression(sizes, times).slope, 0) if len(set(sizes)) > 1 else 0
        block = statistics.fmean(times) + slope * (values - statistics.fmean(sizes))
        return (layers + OTHER_STAGES) * max(
            block, min(times)
        )  # the host's work does not shrink with the batch

    def throughput(self, jobs: float) -> float:
        """Beyond the most jobs that were timed, more of them gain nothing."""
        counts, gains = zip(*sorted({1: 1.0, **self.throughputs}.items()), strict=True)
        return float(np.interp(jobs, counts, gains))


def speeds_in(measurements: Iterable[Measurement]) -> list[tuple[Measurement, DeviceSpeed]]:
    """The measurements of devices, the earliest first."""
    found = []
    for record in sorted(measurements, key=lambda record: record.written_at):
        if record.kind == KIND:
            with contextlib.suppress(pydantic.ValidationError):  # from a later version
                found.append((record, DeviceSpeed.model_validate(record.values)))
    return found
