"""Lines of means over seeds, in bands of one population standard deviation."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from supernorm.reporting.figures.sheet import Entry, Panel, grouped, named, varying, why_empty
from supernorm.reporting.figures.styles import FAINT, Style, style
from supernorm.reporting.results import Cell, Results
from supernorm.runs.records import RunRecord
from supernorm.runs.summary import metric_title, shown_scale

# The (x, y) pairs that one seed of a cell adds to a line.
Reader = Callable[[Cell, RunRecord], Iterable[tuple[int, float | None]]]

SPLITS = {"train": "training", "valid": "validation", "test": "test"}
MARKERS = 17  # at most, on one line


class Line(NamedTuple):
    name: str
    style: Style
    cells: list[Cell]
    read: Reader


class Spread(NamedTuple):
    mean: float
    std: float
    seeds: int


def metric_label(metric: str) -> str:
    return metric_title(metric) + " (%)" * (shown_scale(metric)[0] == 100)


def spreads(pairs: Iterable[tuple[int, float | None]], scale: float = 1) -> dict[int, Spread]:
    """For each x in ascending order, the statistics of its finite values."""
    samples: dict[int, list[float]] = {}
    for x, y in pairs:
        if y is not None and math.isfinite(y):
            samples.setdefault(x, []).append(y * scale)
    return {x: Spread(statistics.fmean(ys), float(np.std(ys)), len(ys)) for x, ys in sorted(samples.items())}


def lines_of(results: Results, cells: Sequence[Cell], read: Reader, *axes: str) -> list[Line]:
    """A line for each norm, and for each value of those of the `axes` that vary."""
    variants = varying(cells, *axes)
    return [
        Line(named(results, own[0], [*variants, "norm"]), style(results.plan, own[0].key, variant), own, read)
        for variant, group in enumerate(grouped(cells, *variants))
        for own in grouped(group, "norm")
    ]


def draw_bands(
    results: Results, panel: Panel, lines: Sequence[Line], quantity: str, scale: float = 1
) -> bool:
    """Plots the lines and enters them in the legend. Returns whether any has a value."""
    gaps = {}
    for order, line in enumerate(lines):
        found = spreads(
            (xy for c in line.cells for record in c.records for xy in line.read(c, record)), scale
        )
        entry = panel.sheet.legend.setdefault(line.name, Entry(line.style))
        entry.cells |= {cell.key: cell for cell in line.cells}
        entry.counts |= {spread.seeds for spread in found.values()}
        if found:
            _band(panel.axes, found, line.style, order / len(lines))
        else:
            gaps[line.name] = why_empty(results, line.cells)
            entry.gap = entry.gap or gaps[line.name]
        for x, spread in found.items():
            panel.record(line.name, quantity, x, *spread)
    if len(gaps) == len(lines):
        panel.say(why_empty(results, [cell for line in lines for cell in line.cells]))
        return False
    panel.axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 4, 5, 10], min_n_ticks=1))
    panel.axes.grid(color=FAINT, linewidth=0.5)
    panel.axes.set_axisbelow(True)
    panel.sheet.note("Mean ± population standard deviation over the seeds that have a value at that point.")
    return True


def _band(axes: Axes, found: Mapping[int, Spread], look: Style, phase: float) -> None:
    """`phase` staggers the markers of long lines, so that lines which coincide all stay visible."""
    x, (mean, std, _) = list(found), np.array(list(found.values())).T
    step = 1 if len(x) <= MARKERS else 5 * math.ceil(len(x) / MARKERS / 5)
    if step == 1:
        axes.errorbar(x, mean, std, fmt="none", ecolor=look.color, elinewidth=0.8, alpha=0.45)
    axes.fill_between(x, mean - std, mean + std, color=look.color, alpha=0.15, linewidth=0)
    axes.plot(x, mean, linewidth=1.3, markersize=4.5, markevery=(int(phase * step), step), **look._asdict())


def tame_scale(axes: Axes) -> None:
    """Turns the y axis logarithmic where a few huge values would flatten the rest."""
    values = np.concatenate([np.asarray(line.get_ydata()) for line in axes.lines])
    if values.min() > 0 and values.max() > 10 * np.quantile(values, 0.25):
        axes.set_yscale("log")
        axes.set_ylim(values.min() / 1.5, values.max() * 1.5)
        axes.set_ylabel(f"{axes.get_ylabel()}, log scale")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
