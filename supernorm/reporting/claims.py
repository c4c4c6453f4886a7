"""The evidence that the experiments hold for each of the paper's claims, and its verdict."""

import functools
import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from supernorm.analysis.pooled import CHOSEN_AT, Pooled, outcomes, pool, pooled_verdict
from supernorm.analysis.statistics import FEWEST_SEEDS, Difference, holm, verdict, welch
from supernorm.planning.experiment import CLAIMS
from supernorm.planning.plan import Key
from supernorm.reporting.counts import Separation, has_collisions, told_apart
from supernorm.reporting.gains import merit_scale
from supernorm.reporting.measured import BACKENDS, Overhead, overheads
from supernorm.reporting.results import Results
from supernorm.reporting.scores import is_weak
from supernorm.runs.summary import shown_scale

WOBBLE_EPOCHS = 100
QUANTITIES = {"test": "test score", "wobble": "wobble"}
AS_WRITTEN = "as-written"  # the arm that is the layer of the paper's text, and not that of the authors' code


class Merit(NamedTuple):
    """One run's value, signed so that more is better, and whether it came after the pooled rule."""

    value: float
    later: bool


class Comparison(NamedTuple):
    """SuperNorm's cell `key` against the arm `other`, in one setting."""

    results: Results
    key: Key
    other: Key
    value: str
    arms: tuple[list[Merit], list[Merit]]

    @property
    def against(self) -> str:
        title = self.results.title("norm", self.other.norm)
        if self.key.norm in ("supernorm", AS_WRITTEN):
            return title
        return f"{title} (for {self.results.title('norm', self.key.norm).lower()})"

    @property
    def metric(self) -> str:
        return self.results.cells[self.key].metric

    @property
    def scores(self) -> list[list[float]]:
        """Each arm's values, without the runs that diverged before they had one."""
        return [[merit.value for merit in arm if math.isfinite(merit.value)] for arm in self.arms]

    @property
    def gain(self) -> Difference | None:
        """Positive if it favours SuperNorm; None with too few seeds."""
        return welch(*self.scores) if min(map(len, self.scores)) >= FEWEST_SEEDS else None


def pooled(comparisons: Iterable[Comparison], later: bool = False) -> Pooled | None:
    def values(arm: list[Merit]) -> list[float]:
        return [merit.value for merit in arm if merit.later or not later]

    return pool([(values(each.arms[0]), values(each.arms[1])) for each in comparisons])


def _gains(comparisons: Iterable[Comparison]) -> list[float]:
    run = (each.scores for each in comparisons if all(each.scores))
    return [statistics.fmean(ours) - statistics.fmean(theirs) for ours, theirs in run]


def mean_gain(comparisons: Iterable[Comparison]) -> float | None:
    """Over the settings that were run, each with the same weight. They must share a metric."""
    gains = _gains(comparisons)
    return statistics.fmean(gains) if gains else None


def repeated(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Those in which neither arm rests on a single seed."""
    return [each for each in comparisons if min(map(len, each.scores)) > 1]


def settings_won(comparisons: Iterable[Comparison]) -> tuple[int, int]:
    """In how many settings SuperNorm has the better mean, and how many were run."""
    gains = _gains(comparisons)
    return sum(gain > 0 for gain in gains), len(gains)


class BaselineResult(NamedTuple):
    """How SuperNorm stands against one baseline of a claim."""

    against: str
    comparisons: list[Comparison]
    pooled: Pooled | None
    outcome: str


@dataclass
class Finding:
    """The evidence on one claim, for the layer of the authors' code or for that of the paper `as_written`.

    `weak` holds its wins over a baseline that is far worse than the paper's. Only the first rule counts them.
    """

    name: str
    as_written: bool = False
    comparisons: list[Comparison] = field(default_factory=list)
    weak: list[Comparison] = field(default_factory=list)
    has_counterexample: bool = False
    separations: list[Separation] = field(default_factory=list)
    overheads: list[Overhead] = field(default_factory=list)

    @property
    def claim(self) -> str:
        return CLAIMS[self.name]

    @property
    def title(self) -> str:
        return f"{self.claim} (the paper's layer)" if self.as_written else self.claim

    def by_dataset(self) -> dict[str, "Finding"]:
        found: dict[str, Finding] = {}
        for each in self.comparisons:
            found.setdefault(each.key.dataset, Finding(self.name, self.as_written)).comparisons.append(each)
        for each in self.weak:
            found.setdefault(each.key.dataset, Finding(self.name, self.as_written)).weak.append(each)
        return found

    @functools.cached_property
    def by_baseline(self) -> list[BaselineResult]:
        groups: dict[str, list[Comparison]] = {}
        for comparison in self.comparisons:
            groups.setdefault(comparison.against, []).append(comparison)
        figures = [pooled(group) for group in groups.values()]
        return list(map(BaselineResult, groups, groups.values(), figures, outcomes(figures)))

    @property
    def verdict(self) -> str:
        if self.has_counterexample:
            return "contradicted"
        if self.overheads:
            found = {
                each.backend: "ahead" if each.ratio <= each.paper else "behind" for each in self.overheads
            }
            return pooled_verdict([found.get(backend, "not run") for backend in BACKENDS])
        if any(each.with_factors > each.alone for each in self.separations):
            return "supported"
        return "unclear" if self.separations else pooled_verdict([each.outcome for each in self.by_baseline])

    @functools.cached_property
    def judged(self) -> list[tuple[Comparison, Difference, str]]:
        """By the first rule: the comparisons with enough seeds, each `ahead`, `unclear` or `behind`."""
        run = [(comparison, gain) for comparison in self.comparisons + self.weak if (gain := comparison.gain)]
        return [
            (comparison, gain, ("ahead" if gain.mean > 0 else "behind") if holds else "unclear")
            for (comparison, gain), holds in zip(run, holm([gain.p for _, gain in run]), strict=True)
        ]

    @property
    def counts(self) -> tuple[int, int, int]:
        found = [outcome for *_, outcome in self.judged]
        return found.count("ahead"), found.count("unclear"), found.count("behind")

    @property
    def earlier_verdict(self) -> str:
        return verdict(*self.counts)

    @property
    def is_raised(self) -> bool:
        """Whether the pooled rule finds support where the earlier one does not."""
        is_supported = self.verdict in ("supported", "partly supported")
        return bool(self.comparisons) and is_supported and self.earlier_verdict != "supported"


def wobble(curve: Sequence[float | None]) -> float | None:
    """How far the validation score moves from one epoch to the next, on average, early in a run."""
    steps = itertools.pairwise(curve[:WOBBLE_EPOCHS])
    moves = [abs(after - before) for before, after in steps if before is not None and after is not None]
    return statistics.fmean(moves) if moves else None


def _merits(results: Results, key: Key, value: str) -> Iterator[Merit]:
    cell = results.cells[key]
    scale = -shown_scale(cell.metric)[0] if value == "wobble" else merit_scale(cell.metric)
    for record in cell.records:
        amount = wobble(record.curves.get("valid", ())) if value == "wobble" else record.test
        if amount is not None or record.status == "diverged":
            yield Merit(-math.inf if amount is None else scale * amount, record.written_at >= CHOSEN_AT)


def compared(results: Results, key: Key, other: Key, value: str = "test") -> Comparison:
    return Comparison(
        results, key, other, value, (list(_merits(results, key, value)), list(_merits(results, other, value)))
    )


def _weak_runs(experiments: Sequence[Results]) -> set[str]:
    """By identity, since a control shares its baselines' runs with the table that has the paper's scores."""
    cells = (cell for results in experiments if results.paper for cell in results.cells.values())
    return {record.identity for cell in cells if is_weak(cell) for record in cell.records}


def _is_weak_win(comparison: Comparison, weak_runs: set[str]) -> bool:
    baseline = comparison.results.cells[comparison.other]
    won, _ = settings_won([comparison])
    return won > 0 and any(record.identity in weak_runs for record in baseline.records)


def findings(experiments: Sequence[Results]) -> list[Finding]:
    """Two for each claim: that of the authors' code, and that of the paper's layer."""
    found = {(name, written): Finding(name, written) for name in CLAIMS for written in (False, True)}
    weak_runs = _weak_runs(experiments)
    for results in experiments:
        for evidence in (each for each in results.plan.experiment.evidence if each.claim):
            code, written = found[evidence.claim, False], found[evidence.claim, True]
            for finding, formula in ((code, "released"), (written, "paper")):
                if evidence.value == "counterexample":
                    finding.has_counterexample |= has_collisions(results, formula)
                elif evidence.value == "told_apart":
                    finding.separations += told_apart(results, formula)
            for key, other in results.plan.pairs(evidence):
                if results.spec(key).norm.name != "supernorm":
                    continue  # the paper's claims are about SuperNorm
                finding = written if key.norm == AS_WRITTEN else code
                if evidence.value == "epoch_time":
                    finding.overheads += overheads(results, key, other)
                    continue
                comparison = compared(results, key, other, evidence.value)
                if _is_weak_win(comparison, weak_runs):
                    finding.weak.append(comparison)
                else:
                    finding.comparisons.append(comparison)
    return list(found.values())
