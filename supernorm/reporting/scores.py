"""A table of scores in the paper's shape."""

import statistics
from typing import Any, NamedTuple

from supernorm.analysis.statistics import FEWEST_SEEDS, agrees, is_far_worse
from supernorm.errors import InputError
from supernorm.planning.plan import Key, Plan
from supernorm.prose import counted
from supernorm.reporting.results import Cell, Results
from supernorm.reporting.tables import Table, listed
from supernorm.runs.summary import metric_heading, shown_scale
from supernorm.settings import lower_is_better

DETAILS = {"last_epoch": "last-epoch test", "first_stage": "first-stage test"}
DASH = "–"

# A row's or a column's coordinates.
Coordinates = tuple[Any, ...]


class CellScore(NamedTuple):
    """One value of a cell as it is shown: scores in percent, errors and losses as they are."""

    mean: float | None
    std: float | None
    seeds: int
    paper_mean: float | None
    paper_std: float | None
    agrees: bool | None


def _slack(metric: str) -> float:
    """The difference from the paper that never matters."""
    return 0.02 if lower_is_better(metric) else 1


def cell_score(cell: Cell, name: str) -> CellScore:
    is_loss = name.endswith("loss")
    scale = 1 if is_loss or name == "parameters" else shown_scale(cell.metric)[0]
    values = [value * scale for value in cell.values(name)]
    mean, std = (statistics.fmean(values), statistics.pstdev(values)) if values else (None, None)
    row = cell.published(name) or {}
    paper_mean, paper_std = (float(row[part]) if row.get(part) else None for part in ("mean", "std"))
    agreement = None
    if paper_mean is not None and not is_loss and not cell.is_blind:
        agreement = agrees(values, paper_mean, paper_std or 0, _slack(cell.metric))
    return CellScore(mean, std, len(values), paper_mean, paper_std, agreement)


def is_weak(cell: Cell) -> bool:
    """Whether its test score is far worse than the paper's, and not within the noise of our own seeds."""
    score = cell_score(cell, "test")
    if score.agrees or score.mean is None or score.paper_mean is None or score.paper_std is None:
        return False
    excess = score.mean - score.paper_mean
    shortfall = excess if lower_is_better(cell.metric) else -excess
    return is_far_worse(shortfall, score.paper_std, _slack(cell.metric))


def _state(results: Results, cell: Cell) -> str:
    flags = [
        f"{count} {word}" for count, word in ((cell.diverged, "diverged"), (cell.failed, "failed")) if count
    ]
    if cell.key in results.plan.borrowed:
        flags.append("stored")
    return ", ".join(flags) or ("" if cell.records else results.gap(cell.key.dataset))


def number(cell: Cell, name: str, value: float, sign: str = "") -> str:
    if name == "parameters":
        return f"{value:{sign},.0f}"
    decimals = 4 if name.endswith("loss") else shown_scale(cell.metric)[1]
    return f"{value:{sign}.{decimals}{'f' if abs(value) < 1e4 else 'e'}}"


def mean_and_spread(cell: Cell, name: str, between: str = " ± ") -> str:
    found = cell_score(cell, name)
    if cell.is_blind and found.seeds and name != "parameters":
        return "chance"
    has_spread = found.seeds > 1 and not name.endswith("loss") and name != "parameters"
    parts = [found.mean, found.std if has_spread else None]
    return between.join(number(cell, name, part) for part in parts if part is not None)


def paper_text(cell: Cell, name: str, between: str = " ± ") -> str:
    row = cell.published(name) or {}
    return between.join(filter(None, (row.get("mean"), row.get("std"))))


def _text(results: Results, cell: Cell, name: str) -> str:
    found, state, parts = cell_score(cell, name), _state(results, cell), []
    if found.mean is not None:
        remark = f"n={found.seeds}; {state}" if state else f"n={found.seeds}"
        parts.append(f"{mean_and_spread(cell, name)} ({remark})")
    else:
        parts.append(DASH if state == "not run" else state)
    if found.agrees is not None:
        parts.append("≈" if found.agrees else "≠")
    if paper := paper_text(cell, name):
        parts.append(f"[{paper}]")
    return " ".join(parts)


def _coordinates(key: Key, axes: list[Any]) -> Coordinates:
    return tuple(getattr(key, axis) for axis in axes)


def check_layout(plan: Plan) -> None:
    axes = [*plan.experiment.rows, *plan.experiment.columns]
    if len({_coordinates(key, axes) for key in plan.cells}) < len(plan.cells):
        raise InputError(
            f"Several cells of {plan.name} share a place. Add the axes that vary to its `rows` or `columns`."
        )
    for row in plan.experiment.paper:
        for part in ("mean", "std"):
            try:
                float(row.get(part) or 0)
            except ValueError:
                raise InputError(
                    f"The paper's {part} {row[part]!r} in {plan.name} is not a number."
                ) from None


class Layout(NamedTuple):
    """The cells by row and column. A column has a place, and the name of the value that it shows."""

    results: Results
    rows: list[Coordinates]
    columns: list[tuple[Coordinates, str]]
    cells: dict[tuple[Coordinates, Coordinates], Cell]

    def labels(self, row: Coordinates) -> list[str]:
        return list(map(self.results.title, self.results.plan.experiment.rows, row))

    def heading(self, column: Coordinates, name: str) -> tuple[list[str], str, str]:
        """A column's coordinates, its split and its metric."""
        metrics = {cell.metric for (_, place), cell in self.cells.items() if place == column}
        split, _, loss = DETAILS.get(name, name).partition("_")
        titles = sorted(metric_heading(metric) for metric in metrics)
        where = list(map(self.results.title, self.results.plan.experiment.columns, column))
        if name == "parameters":
            return where, name, "count"
        return where, split, loss or " / ".join(titles)

    def tried(self) -> "Layout":
        """Without the rows and columns in which nothing was run."""
        places = [place for place, cell in self.cells.items() if cell.records or cell.failed]
        rows, columns = ({place[at] for place in places} for at in range(2))
        return self._replace(
            rows=[row for row in self.rows if row in rows],
            columns=[column for column in self.columns if column[0] in columns],
        )


def layout_of(results: Results) -> Layout:
    experiment = results.plan.experiment
    cells = {
        (_coordinates(key, experiment.rows), _coordinates(key, experiment.columns)): cell
        for key, cell in results.cells.items()
    }
    order = [list(dict.fromkeys(getattr(key, axis) for key in results.cells)) for axis in experiment.columns]
    places = sorted({column for _, column in cells}, key=lambda column: list(map(list.index, order, column)))
    columns: list[tuple[Coordinates, str]] = [
        (column, name) for column in places for name in experiment.values
    ]
    return Layout(results, list(dict.fromkeys(row for row, _ in cells)), columns, cells)


def legend(results: Results) -> list[str]:
    splits = "Test scores" if results.plan.experiment.values == ["test"] else "Values"
    chosen = "" if "last_epoch" in results.plan.experiment.values else " at the epoch that validates best"
    notes = [f"{splits}{chosen}: mean ± population standard deviation over n seeds."]
    if any(cell.diverged for cell in results.cells.values()):
        notes.append("A diverged seed is scored at its best earlier epoch, if it had one.")
    if any(cell.is_blind and cell.records for cell in results.cells.values()):
        notes.append(
            "Chance marks a network that cannot see the graph. Its scores are rounding noise; the CSV has them."
        )
    return notes


def _notes(shown: Layout) -> list[str]:
    results, experiment = shown.results, shown.results.plan.experiment
    notes = legend(results) if shown.rows else []
    if results.paper and shown.rows:
        theirs = "The paper's value is in brackets"
        if experiment.published_by:
            theirs = f"The published value is in brackets, from {experiment.published_by}"
        notes.append(
            f"{theirs}. From {FEWEST_SEEDS} seeds on, ≈ says that ours agrees with it and ≠ that it does not."
        )
    if choices := [
        f"{results.named(key, [*experiment.rows, *experiment.columns])}: "
        + ", ".join(f"{setting} = {value}" for setting, value in cell.choice.items())
        for key, cell in results.cells.items()
        if cell.choice and cell.records
    ]:
        notes.append(f"Chosen by the mean validation score. {'; '.join(choices)}.")
    if empty := [key for key, cell in results.cells.items() if not cell.records and not cell.failed]:
        where = listed(results.title("dataset", key.dataset) for key in empty)
        marked = f"A cell without a run shows {DASH}, and empty rows and columns are only in the CSV."
        notes.append(
            f"{len(empty)} of {counted(len(results.cells), 'cell')} not run, on {where}. "
            + (marked if shown.rows else "The CSV lists them.")
        )
    return notes + results.run_notes()


def scores_table(results: Results) -> Table:
    """The text has the rows and columns in which something was run, and the data has all."""

    def title(column: Coordinates, name: str) -> str:
        where, split, what = whole.heading(column, name)
        return ", ".join([*where, what if where and experiment.values == ["test"] else f"{split} {what}"])

    experiment, whole = results.plan.experiment, layout_of(results)
    shown, labels = whole.tried(), [axis.capitalize() for axis in experiment.rows]
    table = Table([*labels, *(title(*column) for column in shown.columns)], [], len(labels), _notes(shown))
    for row in shown.rows:
        cells = ((shown.cells.get((row, column)), name) for column, name in shown.columns)
        table.rows.append(
            [*shown.labels(row), *(_text(results, cell, name) if cell else "" for cell, name in cells)]
        )
    parts = [*(part.replace("_", " ") for part in CellScore._fields), "state"]
    table.data.append([*labels, *(f"{title(*column)}: {part}" for column in whole.columns for part in parts)])
    for row in whole.rows:
        values: list[Any] = whole.labels(row)
        for column, name in whole.columns:
            cell = whole.cells.get((row, column))
            values += [*cell_score(cell, name), _state(results, cell)] if cell else [None] * len(parts)
        table.data.append([round(value, 5) if isinstance(value, float) else value for value in values])
    return table
