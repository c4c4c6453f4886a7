"""The report: one short page of verdicts, which links to a page for each table and figure."""

import importlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from supernorm.prose import counted
from supernorm.reporting import answers, devices, evidence, gains, paper_agreement, places, wording
from supernorm.reporting.across_experiments import Links, Summary
from supernorm.reporting.grounds import GROUNDS, weak_baselines
from supernorm.reporting.outputs import write_outputs
from supernorm.reporting.results import Results, dataset_title
from supernorm.reporting.tables import Markup, Table, link, listed, markdown_text
from supernorm.runs.identity import missed_correction
from supernorm.runs.store import Store
from supernorm.runs.summary import duration, metric_heading
from supernorm.storage import write_atomically

NAMED_PLACES = 5


def coverage_table(experiments: Sequence[Results], links: Links) -> Table:
    rows, untouched = [], []
    for results in experiments:
        jobs = {job.identity: job for _, job in results.plan.jobs(results.store)}.values()
        done = sum(job.result(results.store) is not None for job in jobs)
        if jobs and not done:
            untouched.append(links.page(results.name, results.plan.name))
            continue
        cells = list(results.cells.values()) if results.plan.experiment.measure == "training" else []
        shares = (
            (sum(bool(cell.records) for cell in cells), len(cells)),
            (done, len(jobs)),
            paper_agreement.agreeing(cells),
        )
        title = links.page(results.plan.experiment.title, results.plan.name)
        rows.append([title, *(f"{part} of {whole}" if whole else "" for part, whole in shares)])
    header = ["Page", "Cells with a result", "Runs or measurements", "Test scores that agree"]
    return Table(
        header, rows, notes=[Markup(f"Nothing was run for {listed(untouched)}.")] if untouched else []
    )


def _numbers(summary: Summary, links: Links) -> Iterator[str]:
    yield f"{answers.reproduction(summary, links)}\n"
    table = paper_agreement.agreement_table(summary.datasets)
    empty = [
        (results, cell)
        for results, cell in paper_agreement.papers_cells(summary.experiments)
        if not cell.records
    ]
    if absent := [
        dataset_title(cell.key.dataset) for results, cell in empty if results.absence(cell.key.dataset)
    ]:
        table.notes.append(
            f"For {len(absent)} of the {len(empty)} cells not run we lack the data: {listed(absent)}."
        )
    yield table.markdown()
    yield f"!{link('Our scores against those of the paper', 'figures/agreement.png')}\n"


def _claims(summary: Summary, links: Links) -> Iterator[str]:
    reasons = answers.why_on_nodes, answers.why_on_graphs, answers.beyond_the_degree, answers.with_sum_pooling
    yield " ".join(sentence for each in reasons for sentence in each(summary, links)) + "\n"
    yield f"!{link('Gains over BatchNorm', 'figures/effects.png')}\n"
    yield (
        "SuperNorm is our implementation of the layer that the authors released. The paper's layer also has another "
        "formula for the factor. A control keeps something of SuperNorm but not its factor, and counts as a "
        "baseline. A claim is supported if SuperNorm is ahead of all baselines, and partly if it is ahead of some "
        "and behind none. "
        f"{answers.caveat(summary)} {links.page('The pooled evidence', 'pooled')} has every chance, and "
        f"{links.page('the single comparisons', 'comparisons')} are those of the first rule.\n"
    )
    ordered = sorted(summary.findings, key=lambda finding: list(GROUNDS).index(finding.name))
    yield evidence.verdicts_table(ordered).markdown(padded=False)
    yield "### The evidence\n"
    items = []
    for claim, grounds in GROUNDS.items():
        sentences = [*grounds(summary, links), *weak_baselines(summary, claim)]
        items.append(f"- **{summary.finding(claim).claim}.** {' '.join(sentences)}\n")
    if found := places.places(summary.experiments):
        items.append(f"- **Where it does not help.** {places.lowest_places(found, NAMED_PLACES)}\n")
    yield "".join(items)


def _good_networks(summary: Summary, links: Links) -> Iterator[str]:
    yield f"{answers.good_networks(summary, links)}\n"
    rows = []
    for setting in (each for each in summary.settings if each.results.plan.name == "modern"):
        shown = (each.text if each else "not run" for each in (setting.supernorm, setting.best_control))
        rows.append([setting.name, metric_heading(setting.metric), *shown])
    yield Table(["Network", "Metric", "SuperNorm's gain", "The control's"], rows, 2).markdown()
    yield f"**Advice.** {' '.join(answers.advice(summary, links))}\n"


def _sections(summary: Summary, store: Store) -> Iterator[str]:
    runs, links = [record for record in store.runs if not missed_correction(record)], Links(summary)
    yield "# Does SuperNorm's paper hold?\n"
    yield (
        f"`supernorm report` wrote this page from the records beside it: {counted(len(runs), 'run')}, which took "
        f"{duration(sum(record.seconds for record in runs))} in all, and the measurements.\n"
    )
    for question, section in zip(wording.QUESTIONS, (_numbers, _claims, _good_networks), strict=True):
        yield f"## {question}\n"
        yield from section(summary, links)
    yield f"## Tables, figures and coverage\n\n{coverage_table(summary.experiments, links).markdown(padded=False)}"


def write_report(experiments: Sequence[Results], store: Store, readme: Path | None = None) -> Path:
    """Writes every table and figure, and `README.md`, into the store's folder, and the findings into `readme`."""
    summary = Summary(experiments)
    for results in experiments:
        write_outputs(results)
    for name, title, table in (
        (
            "agreement",
            "Our test scores against the paper's",
            paper_agreement.agreement_table(summary.datasets),
        ),
        (
            "gains",
            "Gains over BatchNorm, of SuperNorm and of the controls",
            gains.gains_table(summary.settings),
        ),
        ("pooled", "The pooled evidence", evidence.pooled_table(summary.findings)),
        ("comparisons", "The single comparisons", evidence.comparisons_table(summary.findings)),
    ):
        write_atomically(store.root / "tables" / f"{name}.md", f"# {title}\n\n{table.markdown()}")
        write_atomically(store.root / "tables" / f"{name}.csv", table.csv())
    figures = importlib.import_module("supernorm.reporting.figures")
    for name, content in figures.summaries(summary.settings, summary.datasets).items():
        write_atomically(store.root / "figures" / name, content)
    sections = list(_sections(summary, store))
    if page := devices.devices_page(experiments, store):
        write_atomically(store.root / "tables" / "gpu.md", page)
        measured = markdown_text(listed(devices.latest_speeds(store)))
        sections.append(f"## Speed\n\n{link('Times on a GPU', 'tables/gpu.md')}, measured on {measured}.\n")
    path = store.root / "README.md"
    write_atomically(path, "\n".join(sections))
    if readme:
        folder = Path(os.path.relpath(store.root, readme.parent)).as_posix()
        wording.write_findings(readme, wording.readme_findings(summary, folder))
    return path
