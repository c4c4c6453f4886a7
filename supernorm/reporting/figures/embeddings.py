"""Figures 1 and 5: t-SNE of the node embeddings of the first three classes."""

import math

import numpy as np

from supernorm.prose import counted
from supernorm.reporting.figures.circulants import TWINS, draw_subgraph
from supernorm.reporting.figures.projection import project
from supernorm.reporting.figures.sheet import LegendLine, Panel, Sheet, named, varying, why_empty
from supernorm.reporting.figures.styles import CLASSES
from supernorm.reporting.results import Cell, Results

MOST_NODES = 3000
AXES = "t-SNE 1", "t-SNE 2"


def embeddings(results: Results) -> Sheet:
    """A panel for each cell."""
    cells = results.cells.values()
    columns = 2 if len(cells) == 4 else min(len(cells), 3)
    sheet = Sheet(math.ceil(len(cells) / columns), columns, (3.3, 3.2))
    axes = varying(cells, "dataset", "model", "layers", "norm") or ["norm"]
    for cell in cells:
        _scatter(results, sheet.panel(named(results, cell, axes), *AXES), cell)
    return sheet


def limits(results: Results) -> Sheet:
    """Two graphs that message passing confuses, then a panel for each cell."""
    cells = results.cells.values()
    sheet = Sheet(1 + math.ceil(len(cells) / 2), 2, (3.6, 3.3))
    for at, (index, graph) in enumerate(TWINS.items()):
        panel = sheet.panel(f"G{index} = {graph.name}", primes=at)
        draw_subgraph(panel, graph, "marked", f"v{index}")
    axes = ["dataset", "model", *varying(cells, "norm"), "layers"]
    for at, cell in enumerate(cells):
        _scatter(results, sheet.panel(named(results, cell, axes), *AXES, primes=at), cell)
    return sheet


def _scatter(results: Results, panel: Panel, cell: Cell) -> None:
    """Shows the first seed that has embeddings."""
    axes, sheet = panel.axes, panel.sheet
    axes.set_box_aspect(1)
    record = next((record for record in cell.records if record.embeddings), None)
    if record is None:
        return panel.say(why_empty(results, [cell]))
    values, classes = results.store.embeddings(record)
    classes = classes.reshape(-1)
    nodes = np.flatnonzero(np.isin(classes, range(len(CLASSES))) & np.isfinite(values).all(axis=1))
    if not len(nodes):
        return panel.say("no finite embeddings")
    if len(nodes) > MOST_NODES:
        nodes = np.sort(np.random.RandomState(0).choice(nodes, MOST_NODES, replace=False))
        sheet.note(f"Panels show a sample of at most {MOST_NODES} nodes.")
    points, size = project(values[nodes]), float(np.clip(6000 / len(nodes), 3, 25))
    for label, look in enumerate(CLASSES):
        if len(own := points[classes[nodes] == label]):
            axes.scatter(
                own[:, 0], own[:, 1], s=size, c=look.color, marker=look.marker, linewidths=0, alpha=0.8
            )
            sheet.legend[f"class {label}"] = LegendLine(look._replace(linestyle="none"))
        for x, y in own.tolist():
            panel.record(f"class {label}", "t-SNE", round(x, 4), round(y, 4))
    axes.set(xlim=(-1.06, 1.06), ylim=(-1.06, 1.06), xticks=[-1, 0, 1], yticks=[-1, 0, 1])

    sheet.note("Seed 0, unless a panel names another.")
    seed, distinct = record.config.get("seed", 0), len(np.unique(points, axis=0))
    remarks = {
        f"test accuracy {record.test or 0:.1%}": record.test is not None,
        f"seed {seed}": seed != 0,
        "diverged": record.status == "diverged",
        f"{len(nodes):,} nodes on {counted(distinct, 'point')}": distinct < 0.9 * len(nodes),
    }
    axes.set_xlabel("\n".join([AXES[0], *(text for text, holds in remarks.items() if holds)]))
