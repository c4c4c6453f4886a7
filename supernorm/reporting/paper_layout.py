"""A table of scores in LaTeX, laid out as the paper's: tiers of headings, groups of rows, the best in bold."""

import functools
from collections.abc import Callable, Iterator, Sequence

from supernorm.analysis.statistics import FEWEST_SEEDS
from supernorm.reporting.latex import Bold, Heading, Italic, typeset
from supernorm.reporting.results import Cell, Results
from supernorm.reporting.scores import (
    DASH,
    Coordinates,
    Layout,
    cell_score,
    layout_of,
    legend,
    mean_and_spread,
    number,
    paper_text,
)
from supernorm.settings import lower_is_better

# The text of one value of a cell.
Show = Callable[[Cell, str], str]


def _headings(layout: Layout) -> Iterator[Heading]:
    experiment = layout.results.plan.experiment
    yield from ((axis.capitalize(),) for axis in experiment.rows)
    for column in layout.columns:
        where, split, what = layout.heading(*column)
        if where and experiment.values == ["test"]:
            yield (where[0], what) if len(where) == 1 else (f"{where[0]}, {what}", *where[1:])
        else:
            yield (*where, what, split)


def _table(layout: Layout, lines: Sequence[tuple[str, Show]], caption: Sequence[str], reference: str) -> str:
    """Each row takes one line for each of `lines`, the later ones under their own label."""
    layout = layout._replace(columns=sorted(layout.columns, key=lambda column: column[1].endswith("loss")))
    rows: list[list[str]] = []
    last: Coordinates | None = None
    for row in layout.rows:
        labels, same_group = layout.labels(row), last is not None and row[:-1] == last[:-1]
        if last is not None and not same_group:
            rows.append([])
        cells = [(layout.cells.get((row, column)), name) for column, name in layout.columns]
        for label, show in lines:
            blank = [""] * (len(labels) - 1)
            names = [*blank, Italic(label)] if label else [*blank, *labels[-1:]] if same_group else labels
            rows.append([*names[: len(labels)], *(show(cell, name) if cell else "" for cell, name in cells)])
        last = row
    return typeset(
        list(_headings(layout)), rows, len(layout.results.plan.experiment.rows), caption, reference
    )


def ours(results: Results, *caption: str) -> str:
    layout = layout_of(results)
    rivals: dict[tuple[Coordinates, Coordinates], list[Cell]] = {}
    for (row, column), cell in layout.cells.items():
        rivals.setdefault((row[:-1], column), []).append(cell)
    group = {cell.key: cells for cells in rivals.values() for cell in cells}

    def show(cell: Cell, name: str) -> str:
        found, text = cell_score(cell, name), mean_and_spread(cell, name, "±")
        if name == "parameters":
            return text or DASH
        if found.seeds < FEWEST_SEEDS:
            return Italic(text) if text else DASH
        others = (cell_score(rival, name) for rival in group[cell.key])
        means = [each.mean for each in others if each.mean is not None and each.seeds >= FEWEST_SEEDS]
        best = min(means) if name.endswith("loss") or lower_is_better(cell.metric) else max(means)
        return Bold(text) if len(means) > 1 and found.mean == best else text

    seeds = sorted({len(cell.records) for cell in results.cells.values() if cell.records})
    notes = []
    if seeds:
        span = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0])
        few = f" Italic scores have fewer than {FEWEST_SEEDS} seeds." if seeds[0] < FEWEST_SEEDS else ""
        notes = [*legend(results), f"Here n is {span}, and the best of each group is bold.{few}"]
    if not all(cell.records for cell in results.cells.values()):
        notes.append("A dash marks a cell without a result.")
    return _table(layout, [("", show)], [*caption, *notes, *results.run_notes()], results.plan.name)


def _gap(cell: Cell, name: str) -> str:
    found = cell_score(cell, name)
    if found.mean is None or found.paper_mean is None or cell.is_blind:
        return ""
    mark = {True: " ≈", False: " ≠", None: ""}[found.agrees]
    return number(cell, name, found.mean - found.paper_mean, "+").replace("-", "−") + mark


def beside_paper(results: Results, title: str) -> str:
    """Three lines for each published row in which something was run; without any, the paper's values alone."""
    whole, paper = layout_of(results), functools.partial(paper_text, between="±")
    shared = whole._replace(cells={place: cell for place, cell in whole.cells.items() if cell.paper}).tried()
    reference, source = f"{results.plan.name}-vs-paper", results.plan.experiment.published_by or "the paper"
    if not shared.rows:
        caption = [title, f"The values are from {source}.", "We have no result to compare."]
        return _table(whole, [("", paper)], caption, reference)
    lines: list[tuple[str, Show]] = [
        ("", lambda cell, name: mean_and_spread(cell, name, "±") or DASH),
        ("paper", paper),
        ("gap", _gap),
    ]
    marks = f"From {FEWEST_SEEDS} seeds on, ≈ says that they agree and ≠ that they do not."
    caption = [title, f"Below each of our values stand the one from {source}, and ours less that.", marks]
    return _table(shared, lines, caption, reference)
