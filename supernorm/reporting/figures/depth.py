"""Figure 4: scores and class distances against the number of layers."""

from collections.abc import Sequence

from supernorm.reporting.figures.bands import SPLITS, Line, draw_bands, lines_of, metric_label
from supernorm.reporting.figures.sheet import Sheet, grouped, named, varying
from supernorm.reporting.figures.styles import NAMED_ARMS
from supernorm.reporting.results import Cell, Results
from supernorm.runs.records import RunRecord
from supernorm.runs.summary import metric_title, shown_scale


def depth(results: Results) -> Sheet:
    """For each dataset and model, the two scores, and with `keep: [distances]` the two distances."""
    cells = results.cells.values()
    groups = grouped(cells, "dataset", "model")
    names = ["valid", "test", *(["intra", "inter"] if "distances" in results.plan.experiment.keep else [])]
    sheet = Sheet(len(groups) * len(names) // 2, 2, (4.8, 3.0))
    for group in groups:
        for name in names:
            _panel(results, sheet, group, name)
    if 0 < (missing := sum(not cell.records for cell in cells)) < len(cells):
        sheet.note(f"Markers show the depths that were run; {missing} of {len(cells)} points have no record.")
    return sheet


def _with_faint_baselines(lines: list[Line]) -> list[Line]:
    """Where the controls of the per-node step are drawn, the norms that have no part in that question recede."""
    norms = [line.cells[0].key.norm for line in lines]
    if not NAMED_ARMS.keys() & norms:
        return lines
    main = ("supernorm", "batchnorm", *NAMED_ARMS)
    return [
        line._replace(style=line.style._replace(faint=norm not in main))
        for line, norm in zip(lines, norms, strict=True)
    ]


def _panel(results: Results, sheet: Sheet, cells: Sequence[Cell], name: str) -> None:
    def read(cell: Cell, record: RunRecord) -> list[tuple[int, float | None]]:
        return [(cell.key.layers, getattr(record, name) if name in SPLITS else record.distances.get(name))]

    metric = cells[0].metric
    title, label, scale = f"{name}-class distance", "mean squared distance", 1
    if name in SPLITS:
        title, label = f"{SPLITS[name]} {metric_title(metric)}", metric_label(metric)
        scale = shown_scale(metric)[0]
    fixed = varying(results.cells.values(), "dataset", "model")
    title = ", ".join([title[0].upper() + title[1:], *(named(results, cells[0], [axis]) for axis in fixed)])
    panel = sheet.panel(title, "layers", label, primes=name == "test")
    if draw_bands(results, panel, _with_faint_baselines(lines_of(results, cells, read)), name, scale):
        depths = sorted({cell.key.layers for cell in cells})
        panel.axes.set(xlim=(depths[0] - 0.8, depths[-1] + 0.8), xticks=depths[:: 1 + len(depths) // 10])
