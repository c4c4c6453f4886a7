"""Lines over seeds: means with one population standard deviation, or medians with their quartiles."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from supernorm.reporting.figures.sheet import LegendLine, Panel, grouped, named, varying, why_empty
from supernorm.reporting.figures.styles import FAINT, Style, style
from supernorm.reporting.results import Cell, Results
from supernorm.runs.records import RunRecord
from supernorm.runs.summary import metric_title, shown_scale

# The (x, y) pairs that one seed of a cell adds to a line.
Reader = Callable[[Cell, RunRecord], Iterable[tuple[int, float | None]]]

SPLITS = {"train": "training", "valid": "validation", "test": "test"}
MARKERS = 17  # at most, on one line
DODGE = 0.6  # the bars of all lines at one x stand side by side within this width


class Line(NamedTuple):
    name: str
    style: Style
    cells: list[Cell]
    read: Reader


class Spread(NamedTuple):
    """A mean or a median, and the ends of its band. A median has no `std`."""

    centre: float
    low: float
    high: float
    std: float | None
    seeds: int


def mean_spread(values: list[float]) -> Spread:
    mean, std = statistics.fmean(values), float(np.std(values))
    return Spread(mean, mean - std, mean + std, std, len(values))


def median_spread(values: list[float]) -> Spread:
    median, low, high = np.quantile(values, [0.5, 0.25, 0.75]).tolist()
    return Spread(median, low, high, None, len(values))


def metric_label(metric: str) -> str:
    title = metric_title(metric)
    return f"{title} (%)" if shown_scale(metric)[0] == 100 else title


def spreads(
    pairs: Iterable[tuple[int, float | None]], scale: float = 1, medians: bool = False
) -> dict[int, Spread]:
    """For each x in ascending order, the statistics of its finite values."""
    samples: dict[int, list[float]] = {}
    for x, y in pairs:
        if y is not None and math.isfinite(y):
            samples.setdefault(x, []).append(y * scale)
    spread = median_spread if medians else mean_spread
    return {x: spread(ys) for x, ys in sorted(samples.items())}


def lines_of(results: Results, cells: Sequence[Cell], read: Reader, *axes: str) -> list[Line]:
    """A line for each norm, and for each value of those of the `axes` that vary."""
    variants = varying(cells, *axes)
    order = {
        cell.key: at for at, group in enumerate(grouped(results.cells.values(), *variants)) for cell in group
    }
    return [
        Line(
            named(results, own[0], [*variants, "norm"]),
            style(results.plan, own[0].key, order[own[0].key]),
            own,
            read,
        )
        for own in grouped(cells, *variants, "norm")
    ]


def draw_bands(
    results: Results,
    panel: Panel,
    lines: Sequence[Line],
    quantity: str,
    scale: float = 1,
    sparse: bool = False,
    medians: bool = False,
) -> bool:
    """Plots the lines and enters them in the legend. Returns whether any has a value.

    A `scale` of 100 means percent. `sparse` thins out the markers of long lines.
    """
    drawn = False
    for order, line in enumerate(lines):
        found = spreads(
            (xy for c in line.cells for run in c.records for xy in line.read(c, run)), scale, medians
        )
        entry = panel.sheet.legend.setdefault(line.name, LegendLine(line.style))
        entry.cells |= {cell.key: cell for cell in line.cells}
        entry.counts |= {spread.seeds for spread in found.values()}
        if not found:
            entry.gaps[panel.letter] = why_empty(results, line.cells)
            continue
        step = 5 * math.ceil(len(found) / MARKERS / 5) if sparse and len(found) > MARKERS else 1
        # Staggered markers keep lines that coincide visible.
        shift = 0 if sparse else DODGE * ((order + 0.5) / len(lines) - 0.5)
        _band(panel.axes, found, line.style, (order * step // len(lines), step), shift, percent=scale == 100)
        for x, spread in found.items():
            panel.record(line.name, quantity, x, spread.centre, spread.std, spread.seeds)
            if medians:
                panel.record(line.name, f"{quantity}, lower quartile", x, spread.low)
                panel.record(line.name, f"{quantity}, upper quartile", x, spread.high)
        drawn = True
    if not drawn:
        panel.say(why_empty(results, [cell for line in lines for cell in line.cells]))
        return False
    panel.axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    panel.axes.grid(color=FAINT, linewidth=0.5)
    panel.axes.set_axisbelow(True)
    what = "Median and quartiles" if medians else "Mean ± population standard deviation"
    panel.sheet.note(f"{what} over the seeds that have a value there.")
    return True


def _band(
    axes: Axes,
    found: Mapping[int, Spread],
    look: Style,
    markers: tuple[int, int],
    shift: float,
    percent: bool,
) -> None:
    """A long line has a shaded band. A short one has a bar at each point, since many bands would hide each other."""
    x, (centre, *ends) = np.array(list(found), float), np.array([spread[:3] for spread in found.values()]).T
    low, high = np.clip(ends, *((0, 100) if percent else (-np.inf, np.inf)))
    if len(x) > MARKERS:
        axes.fill_between(x, low, high, color=look.color, alpha=0.15, linewidth=0)
    else:
        axes.vlines(x + shift, low, high, color=look.color, alpha=0.25 if look.faint else 0.6, linewidth=1)
    axes.plot(x, centre, linewidth=1.3 if len(x) < 100 else 0.9, markevery=markers, **look.keywords())


def tame_scale(panel: Panel) -> None:
    """Keeps huge losses from flattening the rest: many make the axis logarithmic, and a few are cut off."""
    axes = panel.axes
    values = np.concatenate([np.asarray(line.get_ydata()) for line in axes.lines])
    least, quartile, high, peak = np.quantile(values, [0, 0.25, 0.97, 1], method="higher")
    if least > 0 and high > 10 * quartile:
        axes.set(yscale="log", ylim=(least / 1.5, peak * 1.5), ylabel=f"{axes.get_ylabel()}, log scale")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif high > least and peak - high > 3 * (high - least):
        axes.set_ylim(least - 0.1 * (high - least), high + 0.5 * (high - least))
        panel.sheet.note(f"({panel.letter}) cuts off a peak of {peak:.3g}.")


def share_scale(panels: Sequence[Panel]) -> None:
    """Gives one range to the panels that `tame_scale` left alone: that of their means, not of their bands."""
    plots = [panel.axes for panel in panels if panel.axes.lines and panel.axes.get_autoscaley_on()]
    means = [value for axes in plots for line in axes.lines for value in np.asarray(line.get_ydata())]
    if margin := 0.05 * (max(means, default=0) - min(means, default=0)):
        for axes in plots:
            axes.set_ylim(min(means) - margin, max(means) + margin)
