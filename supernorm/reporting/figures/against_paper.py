"""Our test score against the paper's, for every cell that has both."""

import math
from collections.abc import Sequence

from supernorm.prose import counted
from supernorm.reporting.figures.bands import metric_label
from supernorm.reporting.figures.sheet import LegendLine, Panel, Sheet
from supernorm.reporting.figures.styles import FAINT, GREY, NORMS, Style
from supernorm.reporting.gains import amount
from supernorm.reporting.paper_agreement import Agreement

LOOKS = {
    "SuperNorm": NORMS["supernorm"]._replace(linestyle="none"),
    "another norm": Style("#777777", "s", "none"),
}
COLUMNS = 3


def agreement(datasets: Sequence[Agreement]) -> Sheet:
    """A panel for each dataset with runs."""
    datasets = [dataset for dataset in datasets if dataset.matches]
    if not datasets:
        sheet = Sheet(1, 1)
        sheet.panel("Test scores").say("no cell of the paper has runs")
        return sheet
    sheet = Sheet(math.ceil(len(datasets) / COLUMNS), min(len(datasets), COLUMNS), (3.6, 3.7))
    for dataset in datasets:
        title, label = dataset.title, metric_label(dataset.metric)
        if dataset.correlation is not None:
            title += f", r = {dataset.correlation:.2f}".replace("-", "−")
        _scatter(sheet.panel(title, f"the paper's {label}", f"our {label}"), dataset)
    sheet.legend = dict(sorted(sheet.legend.items()))
    sheet.note("On the line, both are equal. Each panel has its own scale, and names its widest gap.")
    return sheet


def _scatter(panel: Panel, dataset: Agreement) -> None:
    axes = panel.axes
    values = [value for match in dataset.matches for value in (match.ours, match.paper)]
    margin = 0.07 * (max(values) - min(values)) or 0.1
    ends = min(values) - margin, max(values) + margin
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    axes.set(xlim=ends, ylim=ends, axisbelow=True)
    axes.locator_params(nbins=6)
    axes.grid(color=FAINT, linewidth=0.5)
    for match in dataset.matches:
        name, seeds = (
            "SuperNorm" if match.cell.key.norm == "supernorm" else "another norm",
            len(match.cell.records),
        )
        look = LOOKS[name]._replace(hollow=seeds == 1)
        panel.sheet.legend[f"{name}, {counted(seeds, 'seed')}" if look.hollow else name] = LegendLine(look)
        axes.plot(match.paper, match.ours, **look.keywords())
        panel.record(match.name, "test, against the paper's", match.paper, match.ours, None, seeds)
    widest = max(dataset.matches, key=lambda match: match.gap)
    axes.plot(widest.paper, widest.ours, "o", markersize=12, markerfacecolor="none", color=GREY, mew=0.7)
    ours, paper = (amount(value, dataset.metric) for value in (widest.ours, widest.paper))
    axes.annotate(
        f"○ {widest.name}:\n{ours}, the paper {paper}",
        (0, 0),
        (0, -38),
        "axes fraction",
        "offset points",
        va="top",
        size=8,
        color=GREY,
    )
