"""Figures 3 and 6: scores and losses epoch by epoch, and SuperNorm's weights layer by layer."""

from collections.abc import Sequence

from supernorm.reporting.figures.bands import (
    SPLITS,
    Line,
    draw_bands,
    lines_of,
    metric_label,
    share_scale,
    tame_scale,
)
from supernorm.reporting.figures.sheet import Panel, Sheet, grouped, named, varying
from supernorm.reporting.figures.styles import DASHES, GREY, style
from supernorm.reporting.results import Cell, Results
from supernorm.runs.summary import metric_title, shown_scale

EARLY_EPOCHS = 200  # of the ablation's curves, which are flat afterwards


def learning_curves(results: Results) -> Sheet:
    """For each dataset, the losses and then the scores. Without `keep: [curves]`, validation only."""
    datasets = grouped(results.cells.values(), "dataset")
    splits = list(SPLITS) if "curves" in results.plan.experiment.keep else ["valid"]
    sheet = Sheet(2 * len(datasets), 3, (3.7, 3.8)) if len(splits) == 3 else Sheet(len(datasets), 2)
    for cells in datasets:
        for suffix in ("_loss", ""):
            share_scale(
                [curve_panel(results, sheet, cells, split + suffix, medians=True) for split in splits]
            )
    return sheet


def curve_panel(
    results: Results,
    sheet: Sheet,
    cells: Sequence[Cell],
    name: str,
    medians: bool = False,
    epochs: int | None = None,
) -> Panel:
    """One of the records' curves, such as `valid` or `test_loss`, for cells of one dataset, over the first `epochs`."""
    (split, _, loss), metric = name.partition("_"), cells[0].metric
    title = f"{SPLITS[split]} {loss or metric_title(metric)}"
    fixed = [
        a for a in varying(results.cells.values(), "dataset", "model", "layers") if not varying(cells, a)
    ]
    title = ", ".join([title[0].upper() + title[1:], *(named(results, cells[0], [axis]) for axis in fixed)])
    panel = sheet.panel(title, "epoch", loss or metric_label(metric))
    lines = lines_of(
        results, cells, lambda _, run: enumerate(run.curves.get(name, [])[:epochs]), "model", "layers"
    )
    scale = 1 if loss else shown_scale(metric)[0]
    if draw_bands(results, panel, lines, name, scale, sparse=True, medians=medians) and scale == 1:
        tame_scale(panel)
    return panel


def ablation(results: Results) -> Sheet:
    """For each dataset and model, the curves at the least depth and the weights at the greatest."""
    groups = grouped(results.cells.values(), "dataset", "model")
    sheet = Sheet(len(groups), 3, (3.9, 3.3))
    for cells in groups:
        depths = [cell.key.layers for cell in cells]
        shallow = [cell for cell in cells if cell.key.layers == min(depths)]
        share_scale(
            [curve_panel(results, sheet, shallow, split, epochs=EARLY_EPOCHS) for split in ("valid", "test")]
        )
        deepest = [cell for cell in cells if cell.key.layers == max(depths)]
        _weights_panel(results, sheet, next((c for c in deepest if c.key.norm == "supernorm"), deepest[0]))
    sheet.note(f"The curves end after {EARLY_EPOCHS} epochs.")
    return sheet


def _weights_panel(results: Results, sheet: Sheet, cell: Cell) -> None:
    def line(part: str, marker: str, dashes: int) -> Line:
        look = style(results.plan, cell.key)._replace(
            marker=marker, linestyle=DASHES[dashes], hollow=dashes > 1
        )
        return Line(f"{part} weight", look, [cell], lambda _, run: enumerate(run.weights.get(part, ()), 1))

    where = named(results, cell, ["norm", "layers"])
    panel = sheet.panel(f"Weights of {where}", "layer", "mean over features")
    if draw_bands(results, panel, [line("calibration", "v", 1), line("enhancement", "^", 2)], "weight"):
        panel.axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
