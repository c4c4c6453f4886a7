"""SuperNorm's gain over BatchNorm, beside the gains of the controls, which lack its factor."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from supernorm.analysis.statistics import FEWEST_SEEDS, paired, welch
from supernorm.data import catalog
from supernorm.planning.plan import Key
from supernorm.prose import counted
from supernorm.reporting.results import Cell, Results
from supernorm.reporting.tables import Table
from supernorm.runs.identity import identity
from supernorm.runs.summary import metric_title, shown_scale
from supernorm.settings import RunSpec, lower_is_better

NO_NODE_STEP = "no-node-step"  # the arm that keeps the factor, and does not standardise each node


def is_control(spec: RunSpec) -> bool:
    """Whether it keeps something of SuperNorm without the factor: its shape, its per-node step, or the graph's size."""
    return (
        spec.factor.source != "subgraph"
        or spec.norm.options().get("then_batchnorm", False)
        or spec.norm.entry.extra_input == "log_size"
    )


def merit_scale(metric: str) -> int:
    """Turns a score into the unit that is shown, signed so that more is better."""
    return -1 if lower_is_better(metric) else shown_scale(metric)[0]


def amount(value: float, metric: str, sign: str = "") -> str:
    """A score or a gain as sentences give it: an error to three decimals, points to one."""
    decimals = 3 if lower_is_better(metric) else 1
    return f"{round(value, decimals) + 0.0:{sign}.{decimals}f}".replace("-", "−")


def percent(share: float) -> str:
    return f"{share:.0%}".replace("-", "−")


def unit(metric: str) -> str:
    return metric_title(metric) if lower_is_better(metric) else "points"


def effect(gain: float, metric: str) -> str:
    """A gain with its unit, so that its direction cannot be misread."""
    if lower_is_better(metric):
        return f"{amount(abs(gain), metric)} {'lower' if gain >= 0 else 'higher'} {unit(metric)}"
    return f"{amount(gain, metric, '+')} points"


class Gain(NamedTuple):
    """A cell's mean test score against another's, as a rule BatchNorm's; positive is better.

    `runs` counts the smaller arm's. `margin` is half of the 95% interval, where there are runs enough.
    """

    title: str
    cell: Cell
    mean: float
    margin: float | None
    runs: int

    @property
    def outcome(self) -> str:
        if self.margin is None or abs(self.mean) <= self.margin:
            return "unclear"
        return "ahead" if self.mean > 0 else "behind"

    @property
    def text(self) -> str:
        margin = "" if self.margin is None else f" ± {amount(self.margin, self.cell.metric)}"
        return f"{amount(self.mean, self.cell.metric, '+')}{margin} (n={self.runs})"


def _merits(cell: Cell) -> dict[int, float]:
    scale = merit_scale(cell.metric)
    return {run.config["seed"]: scale * run.test for run in cell.records if run.test is not None}


def gain(results: Results, key: Key, base: Cell) -> Gain | None:
    """Over several splits, only the runs that both arms have count, in pairs."""
    ours, theirs, test = _merits(results.cells[key]), _merits(base), welch
    if results.plan.splits(key) > 1:
        seeds = sorted(ours.keys() & theirs.keys())
        ours, theirs, test = {at: ours[at] for at in seeds}, {at: theirs[at] for at in seeds}, paired
    if not (runs := min(len(ours), len(theirs))):
        return None
    first, second = list(ours.values()), list(theirs.values())
    mean = statistics.fmean(first) - statistics.fmean(second)
    margin = test(first, second).margin if runs >= FEWEST_SEEDS else None
    return Gain(results.title("norm", key.norm), results.cells[key], mean, margin, runs)


@dataclass
class Setting:
    """A dataset, a network and a depth. `others` holds each further arm by its name, None if it was not run."""

    results: Results
    key: Key
    supernorm: Gain | None
    others: dict[str, Gain | None] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.results.named(self.key, ('dataset', 'model'))}, {counted(self.key.layers, 'layer')}"

    def label(self, separator: str = " ") -> str:
        """The name, and a warning where the gain is one over guessing."""
        is_blind = self.results.cells[self.key._replace(norm="batchnorm")].is_blind
        return f"{self.name}{separator}(BatchNorm is at chance)" if is_blind else self.name

    @property
    def dataset(self) -> str:
        return self.results.title("dataset", self.key.dataset)

    @property
    def metric(self) -> str:
        return self.results.cells[self.key].metric

    @property
    def is_modern(self) -> bool:
        """Whether the network is one of today's, and not the paper's."""
        return self.results.plan.name in ("modern", "modern-full")

    @property
    def is_stand_in(self) -> bool:
        return bool(catalog.facts(self.results.spec(self.key).dataset.name).stand_in)

    @property
    def controls(self) -> dict[str, Gain | None]:
        return {norm: each for norm, each in self.others.items() if norm != NO_NODE_STEP}

    @property
    def best_control(self) -> Gain | None:
        """By the mean validation score."""
        run = [each for each in self.controls.values() if each and each.cell.values("valid")]
        scale = merit_scale(self.metric)
        return max(run, key=lambda each: scale * statistics.fmean(each.cell.values("valid")), default=None)

    def kept_by(self, norm: str) -> float | None:
        """The share of a clear gain of SuperNorm that one control has too, if that has runs enough."""
        control = self.controls.get(norm)
        if control and control.margin is not None and self.supernorm and self.supernorm.outcome == "ahead":
            return control.mean / self.supernorm.mean
        return None

    def lead_over(self, norm: str) -> Gain | None:
        """SuperNorm's gain over another arm."""
        other = self.others.get(norm)
        return gain(self.results, self.key, other.cell) if other else None


def _compared(results: Results) -> Iterator[tuple[Key, Key | None]]:
    """SuperNorm's cells in a changed network, and those that the evidence sets against a part of it, with that."""
    experiment = results.plan.experiment
    for evidence in experiment.evidence:
        for key, other in results.plan.pairs(evidence):
            if key.norm == "supernorm" and (other.norm == NO_NODE_STEP or is_control(results.spec(other))):
                yield key, other
    for key in results.cells:
        if key.norm == "supernorm" and key.model in experiment.networks:
            yield key, None


def settings(experiments: Sequence[Results]) -> list[Setting]:
    """A setting that several experiments share has the controls of all."""
    found: dict[str, Setting] = {}
    for results in experiments:
        for key, other in _compared(results):
            if (base := results.cells.get(key._replace(norm="batchnorm"))) is None:
                continue
            if (run := identity(results.spec(key))) not in found:
                found[run] = Setting(results, key, gain(results, key, base))
            setting = found[run]
            if other and not setting.others.get(other.norm):
                base = setting.results.cells[setting.key._replace(norm="batchnorm")]
                setting.others[other.norm] = gain(results, other, base)
                setting.titles[other.norm] = results.title("norm", other.norm)
    return sorted(
        found.values(),
        key=lambda each: (each.is_modern, each.key.dataset, each.key.model, each.key.layers),
    )


def gains_table(found: Sequence[Setting]) -> Table:
    notes = [
        "A gain is the difference of the mean test scores, in points or as a fall in the error, with half of its 95% "
        f"interval from {FEWEST_SEEDS} runs on. n counts the runs of the smaller arm. Intervals are Welch's, or paired "
        "over several splits, with no correction for their number.",
        "A share is a control's gain over SuperNorm's, where the interval of that lies above zero. It is as uncertain "
        "as the two gains, so read it with SuperNorm's lead over that control. The best control has the best mean "
        "validation score.",
        "A setting counts the seeds that its experiment plans, so a mean can differ from that of a table with more.",
    ]
    header = ["Setting", "Metric", "Layer", "Gain over BatchNorm", "Share", "SuperNorm's lead"]
    table = Table(header, [], 3, notes)
    table.data.append(
        ["setting", "metric", "layer", "gain", "margin", "runs", "share", "lead", "lead's margin"]
    )
    for setting in found:
        for norm, each in {"supernorm": setting.supernorm, **setting.others}.items():
            title, share, lead = (
                setting.titles.get(norm, "SuperNorm"),
                setting.kept_by(norm),
                setting.lead_over(norm),
            )
            numbers = [each.mean, each.margin, each.runs, share] if each else [None] * 4
            numbers += [lead.mean, lead.margin] if lead else [None] * 2
            rounded = [number and round(number, 5) for number in numbers]
            table.data.append([setting.name, setting.metric, title, *rounded])
            if each and each is setting.best_control:
                title += " (best control)"
            heading = [setting.label(), metric_title(setting.metric)] if norm == "supernorm" else ["", ""]
            shown = (
                each.text if each else "not run",
                "" if share is None else percent(share),
                lead.text if lead else "",
            )
            table.rows.append([*heading, title, *shown])
    return table
