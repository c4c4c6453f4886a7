"""How our test scores agree with the paper's, dataset by dataset."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import scipy

from supernorm.analysis.statistics import FEWEST_SEEDS
from supernorm.reporting.gains import amount, unit
from supernorm.reporting.results import Cell, Results
from supernorm.reporting.scores import cell_score
from supernorm.reporting.tables import Table


class Match(NamedTuple):
    """A cell's test score and the paper's."""

    name: str
    cell: Cell
    ours: float
    paper: float

    @property
    def gap(self) -> float:
        return abs(self.ours - self.paper)


class Agreement(NamedTuple):
    """One dataset's cells that have a published score, and those of them that can be compared with it."""

    title: str
    cells: list[Cell]
    matches: list[Match]

    @property
    def metric(self) -> str:
        return self.cells[0].metric

    @property
    def correlation(self) -> float | None:
        ours, paper = [match.ours for match in self.matches], [match.paper for match in self.matches]
        if min(len(set(ours)), len(set(paper))) < FEWEST_SEEDS:
            return None
        return float(scipy.stats.pearsonr(ours, paper).statistic)

    @property
    def median_gap(self) -> float:
        return statistics.median(match.gap for match in self.matches)


def agreeing(cells: Sequence[Cell]) -> tuple[int, int]:
    """How many cells agree with the paper, and how many have seeds enough to tell."""
    verdicts = [agrees for cell in cells if (agrees := cell_score(cell, "test").agrees) is not None]
    return sum(verdicts), len(verdicts)


def papers_cells(experiments: Sequence[Results]) -> list[tuple[Results, Cell]]:
    """One cell for each test score of the paper."""
    return [
        (results, cell)
        for results in experiments
        if not results.plan.experiment.published_by
        for cell in results.cells.values()
        if cell.published("test")
    ]


def by_dataset(experiments: Sequence[Results]) -> list[Agreement]:
    found: dict[str, Agreement] = {}
    for results, cell in papers_cells(experiments):
        title, score = results.title("dataset", cell.key.dataset), cell_score(cell, "test")
        dataset = found.setdefault(title, Agreement(title, [], []))
        dataset.cells.append(cell)
        if score.mean is not None and score.paper_mean is not None and not cell.is_blind:
            name = f"{results.name}, {results.named(cell.key, ('model', 'layers', 'norm'))}"
            dataset.matches.append(Match(name, cell, score.mean, score.paper_mean))
    return list(found.values())


def agreement_table(datasets: Sequence[Agreement]) -> Table:
    rows = []
    for dataset in datasets:
        seeds = [len(cell.records) for cell in dataset.cells if cell.records]
        row = [dataset.title, f"{len(seeds)} of {len(dataset.cells)}"]
        if not dataset.matches:
            rows.append([*row, "", "", "", "", ""])
            continue
        shift = statistics.median(match.ours - match.paper for match in dataset.matches)
        row += [str(seeds.count(1)), "{} of {}".format(*agreeing(dataset.cells))]
        row.append(f"{amount(dataset.median_gap, dataset.metric)} {unit(dataset.metric)}")
        row.append(amount(shift, dataset.metric, "+"))
        row.append("" if dataset.correlation is None else f"{dataset.correlation:.2f}".replace("-", "−"))
        rows.append(row)
    header = ["Dataset", "Cells run", "With one seed", "Agree", "Median gap", "Ours − paper's", "r"]
    notes = [
        f"A cell is one norm in one network. From {FEWEST_SEEDS} seeds on, it agrees if its mean is within two "
        "standard errors of the paper's, or within 1 point (0.02 for an error). The last two columns are the median "
        "difference and Pearson's correlation. Cells at chance are not compared."
    ]
    return Table(header, rows, notes=notes)
