"""The tables of the verdicts, and those behind them: the pooled figures, and the single comparisons."""

from collections.abc import Iterator, Sequence
from typing import Any

from supernorm.analysis.pooled import Pooled
from supernorm.reporting.claims import (
    QUANTITIES,
    BaselineResult,
    Comparison,
    Finding,
    mean_gain,
    pooled,
    repeated,
    settings_won,
)
from supernorm.reporting.gains import amount
from supernorm.reporting.results import dataset_title
from supernorm.reporting.tables import Markup, Table

CHANCE = (
    "The chance is that of a SuperNorm run beating a run of the baseline in the same setting, averaged over the "
    "settings that were run, with its 95% interval. Those settings are fixed, not a sample: it says nothing of others."
)


def chance_text(figure: Pooled | None) -> str:
    return f"{figure.chance:.2f} [{figure.low:.2f}, {figure.high:.2f}]" if figure else ""


def _parts(baseline: BaselineResult) -> Iterator[tuple[str, str, Pooled | None, list[Comparison]]]:
    """How a baseline's settings are divided, the part, its figure, and the settings planned for it."""
    comparisons = baseline.comparisons
    yield "all", "", baseline.pooled, comparisons
    yield "later runs", "", pooled(comparisons, later=True), comparisons
    for axis in ("dataset", "layers"):
        for value in sorted({getattr(each.key, axis) for each in comparisons}):
            own = [each for each in comparisons if getattr(each.key, axis) == value]
            yield axis, own[0].results.title(axis, value), pooled(own), own


def pooled_table(found: Sequence[Finding]) -> Table:
    """Every figure with its parts. Only the data has those without runs."""
    notes = [
        CHANCE,
        "The rule was chosen with runs in view, and the later runs are those made since. p is the stratified rank "
        "test's, before Holm's correction. Only a whole figure has an outcome; its parts describe it.",
        "A setting is won if SuperNorm has the better mean. A dataset's gain is the mean over its settings, in points "
        "or as a fall in the error. The repeated gain leaves out the settings in which an arm has a single seed.",
    ]
    header = [
        "Claim",
        "Against",
        "Part",
        "Outcome",
        "Chance",
        "p",
        "Settings",
        "Won",
        "Gain",
        "Repeated",
        "Runs",
    ]
    table = Table(header, [], 4, notes)
    table.data.append(
        [
            "claim",
            "layer",
            "against",
            "by",
            "part",
            "outcome",
            *Pooled._fields,
            "settings planned",
            "won",
            "gain",
            "repeated gain",
        ]
    )
    for finding, baseline in ((claim, each) for claim in found for each in claim.by_baseline):
        for by, part, figure, planned in _parts(baseline):
            outcome = baseline.outcome if by == "all" else ""
            won = "" if by == "later runs" else settings_won(planned)[0]
            gains = [mean_gain(each) if by == "dataset" else None for each in (planned, repeated(planned))]
            numbers: list[Any] = [None] * 4 + [0, 0]
            if figure:
                numbers = [float(f"{value:.5g}") if isinstance(value, float) else value for value in figure]
                names = [finding.title, baseline.against] if by == "all" else ["", ""]
                shown = (
                    chance_text(figure),
                    f"{figure.p:.2g}",
                    f"{figure.settings} of {len(planned)}",
                    str(won),
                    *("" if gain is None else amount(gain, planned[0].metric, "+") for gain in gains),
                    str(figure.runs),
                )
                table.rows.append([*names, part or by, outcome, *shown])
            labels = (
                finding.name,
                "paper" if finding.as_written else "code",
                baseline.against,
                by,
                part,
                outcome,
            )
            table.data.append(
                [*labels, *numbers, len(planned), won, *(gain and round(gain, 5) for gain in gains)]
            )
    return table


def _standing(finding: Finding) -> str:
    """The baselines by outcome."""
    phrases = {
        "ahead": "Ahead of",
        "behind": "Behind",
        "unclear": "Unclear against",
        "not run": "Not run against",
    }
    sentences = []
    for outcome, phrase in phrases.items():
        if names := [baseline.against for baseline in finding.by_baseline if baseline.outcome == outcome]:
            sentences.append(f"{phrase} {', '.join(names)}.")
    return " ".join(sentences)


def _verdict_row(title: str, finding: Finding) -> list[str]:
    verdict = Markup(f"**{finding.verdict}**")
    if not finding.comparisons:
        return [title, verdict, "Decided by a measurement." if finding.verdict != "not run" else "", "", ""]
    chances = [chance_text(each.pooled) for each in finding.by_baseline if each.against == "BatchNorm"]
    earlier = finding.earlier_verdict
    if finding.judged:
        earlier += " ({} ahead, {} unclear, {} behind)".format(*finding.counts)
    return [title, verdict, _standing(finding), "".join(chances), earlier]


def verdicts_table(found: Sequence[Finding]) -> Table:
    """The paper's layer has a row where it has a result, and graph tasks have one for each dataset."""
    rows = []
    for finding in found:
        if not finding.as_written or finding.verdict != "not run":
            rows.append(_verdict_row(finding.title, finding))
        if finding.name == "best-on-graphs" and not finding.as_written:
            rows += [
                _verdict_row(f"… on {dataset_title(name)}", own) for name, own in finding.by_dataset().items()
            ]
    header = [
        "The paper's claim",
        "Verdict",
        "Baselines and controls",
        "Chance against BatchNorm",
        "By the first rule",
    ]
    return Table(header, rows, len(header), [CHANCE])


def comparisons_table(found: Sequence[Finding]) -> Table:
    notes = [
        "These are the comparisons that the first rule counts. A positive gain favours SuperNorm, and its margin is "
        "that of Welch's 95% interval, before Holm's correction. Wobble is the mean change of the validation score "
        "between epochs, early in a run."
    ]
    table = Table(["Claim", "Setting", "Against", "Quantity", "Outcome", "Gain"], [], 5, notes)
    table.data.append([*table.header, "Margin"])
    for finding in found:
        for each, gain, outcome in finding.judged:
            setting = f"{each.results.name}: {each.results.named(each.key, ('dataset', 'model', 'layers'))}"
            labels = finding.title, setting, each.against, QUANTITIES[each.value], outcome
            table.rows.append([*labels, f"{gain.mean:.3g} ± {gain.margin:.2g}"])
            table.data.append([*labels, round(gain.mean, 5), round(gain.margin, 5)])
    return table
