import csv
import dataclasses
import shutil
import subprocess

import pytest

from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.planning.plan import Key
from supernorm.reporting.comparison import arms, comparison_table
from supernorm.reporting.latex import typeset
from supernorm.reporting.measured import cost_table
from supernorm.reporting.outputs import write_outputs
from supernorm.reporting.results import Results
from supernorm.reporting.scores import scores_table
from supernorm.reporting.tables import Table
from supernorm.runs.records import Measurement
from supernorm.runs.store import Store
from tests.specs import record_of


@pytest.fixture(scope="module")
def plans():
    with configs():
        return {plan.name: plan for plan in plans_for(["table1", "table2", "table4", "table6"])}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def fill(store, plan, key, scores, candidate=0, **fields):
    for seed, score in enumerate(scores):
        spec = plan.run(plan.cells[Key(*key)][candidate], seed).spec
        store.runs.add(record_of(spec, test=score, **fields), "run")


def test_table_2_has_the_papers_shape_with_ours_beside_its_values(plans, store):
    plan, machine = plans["table2"], {"hardware": "A40", "device": "cuda"}
    fill(
        store,
        plan,
        ("ogbg-moltoxcast", "gcn", 4, "none"),
        [0.60, 0.61, 0.65],
        provenance="Rebuilt.",
        environment=machine,
    )
    fill(
        store,
        plan,
        ("ogbg-moltoxcast", "gcn", 16, "none"),
        [0.5, 0.5, 0.5],
        provenance="Rebuilt.",
        environment=machine,
    )
    fill(store, plan, ("zinc", "gcn", 32, "none"), [1.25, None], status="diverged", environment=machine)
    table = scores_table(Results(plan, store))

    assert (len(table.data), len(table.data[0])) == (1 + 18, 2 + 9 * 7)
    assert (len(table.rows), len(table.header)) == (1, 2 + 3)
    assert table.notes[-3].startswith("159 of 162 cells not run, on ogbg-moltoxcast, ogbg-molhiv and ZINC.")
    assert (table.header[2], table.header[-1]) == ("ogbg-moltoxcast, l = 4, ROC-AUC", "ZINC, l = 32, MAE ↓")
    assert table.rows[0][:4] == [
        "GCN",
        "NoNorm",
        "62.00 ± 2.16 (n=3) ≈ [61.13 ± 0.47]",
        "50.00 ± 0.00 (n=3) ≠ [59.34 ± 0.78]",
    ]
    assert table.rows[0][-1].startswith("1.250 (n=1; 2 diverged) [")
    assert table.notes[-2:] == ["ogbg-moltoxcast: Rebuilt.", "Hardware: A40."]
    assert list(csv.reader(table.csv().splitlines()))[1][2:9] == [
        "62.0",
        "2.16025",
        "3",
        "61.13",
        "0.47",
        "True",
        "",
    ]


def test_a_setting_is_chosen_on_validation_data_over_the_seeds_that_all_candidates_have(plans, store):
    plan, key = plans["table4"], ("ogbg-molhiv", "gcn", 4, "none")
    fill(store, plan, key, [0.9, 0.9, 0.9], candidate=0, valid=0.7)
    fill(store, plan, key, [0.6, 0.6], candidate=1, valid=0.8)
    table = scores_table(Results(plan, store))
    assert table.rows[0][1].startswith("60.00 ± 0.00 (n=2)")
    assert any("NoNorm, ogbg-molhiv: trainer.weight_decay = 1e-05" in note for note in table.notes)


def test_text_stays_text_in_every_form():
    table = Table(["a|b", "50% & _x_"], [["=SUM(A1)", "1 ± 2 [3]"]])
    assert table.markdown().splitlines()[0] == r"| a\|b     | 50% & \_x\_ |"
    assert r"a$|$b & 50\% \& \_x\_ \\" in table.latex("caption")
    assert r"1 $\pm$ 2 {[}3{]}" in table.latex("caption")
    assert table.csv().splitlines()[1] == "'=SUM(A1),1 ± 2 [3]"


def test_a_full_table_2_has_the_papers_layout_and_fits_its_page(plans, tmp_path):
    plan, store = plans["table2"], Store(tmp_path)
    records = {
        run.identity: record_of(run.spec, test=0.55 + 0.1 * run.spec.seed + 0.1 * (key.norm == "supernorm"))
        for key, (candidate,) in plan.cells.items()
        for run in (plan.run(candidate, seed) for seed in range(3))
    }
    store.result = lambda identity, keep: records.get(identity)
    write_outputs(Results(plan, store))
    ours, beside = ((tmp_path / f"tables/table2.{suffix}").read_text() for suffix in ("tex", "vs-paper.tex"))
    assert r"\multicolumn{3}{c}{ogbg-molhiv, ROC-AUC}" in ours
    assert r" & SuperNorm & {\fontseries{b}\selectfont 75.00$\pm$8.16}" in ours
    assert r"GAT & NoNorm & 65.00$\pm$8.16" in ours
    assert r"{\fontseries{b}\selectfont 0.750" not in ours
    assert ("61.13" in ours, r"61.13$\pm$0.47" in beside, r"+3.87 $\approx$" in beside) == (False, True, True)
    assert [(text.count(r"\begin{tabular}"), r"\fontsize{7}" in text) for text in (ours, beside)] == [
        (1, True)
    ] * 2
    if not shutil.which("pdflatex"):
        pytest.skip("compiling needs pdflatex")
    wide = Table([f"a_{n}%" for n in range(40)], [["*[x] & \\y ~^ <$#>"] * 40] * 2).latex("{odd")
    page = r"\documentclass{article}\usepackage{booktabs}\textwidth=506pt\textheight=626pt\begin{document}"
    (tmp_path / "page.tex").write_text(f"{page}{ours}{beside}{wide}\\end{{document}}")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, text=True)
    assert ("Overfull" in log, "too large" in log) == (False, False)


def test_long_headings_over_narrow_columns_continue_below():
    headings = [(f"A dataset with a long name, number {number}", "l = 4") for number in range(5)]
    assert typeset(headings, [["1"] * 5], 0, ["Wide"], "wide").count(r"\begin{tabular}") == 2


def test_a_latex_table_has_a_short_caption_a_label_and_its_notes_below():
    table = Table(["a"], [["b"]], notes=["No data", "One thread."])
    lines = table.latex("Does it?", "", "More", reference="my_table").splitlines()
    assert lines[3:5] == [r"\caption{Does it?}", r"\label{tab:my-table}"]
    assert lines[-2] == r"\parbox{\textwidth}{More. No data. One thread.}"


def test_a_network_that_cannot_see_the_graph_shows_chance(plans, store):
    for model, norm in (("mlp", "batchnorm"), ("mlp", "supernorm"), ("gin", "batchnorm")):
        fill(store, plans["table1"], ("imdb-binary", model, 1, norm), [0.52] * 3, test_loss=62.0)
    blind, *others = (row[3:5] for row in scores_table(Results(plans["table1"], store)).rows)
    assert blind == ["chance (n=3) [56.86 ± 0.72]", "chance (n=3) [0.6954]"]
    assert [loss[:7] for _, loss in others] == ["62.0000"] * 2


def test_a_comparisons_intervals_stay_within_the_metrics_range(plans, store):
    keys = [Key("ogbg-molhiv", "gcn", 4, norm) for norm in ("batchnorm", "supernorm")]
    plan = dataclasses.replace(plans["table2"], cells={key: plans["table2"].cells[key] for key in keys})
    # s = 10 over 3 seeds gives a margin of 4.303 · 10 / sqrt(3) = 24.84, and one of 22.67 for the difference.
    for key, scores in zip(keys, ([0.0, 0.1, 0.2], [0.8, 0.9, 1.0]), strict=True):
        fill(store, plan, key, scores)
    results = Results(plan, store)
    assert [row[2:4] for row in comparison_table(results, arms(results)).rows] == [
        ["10.00 [0.00, 34.84]", "+80.00 [+57.33, +100.00]"],
        ["90.00 [65.16, 100.00]", ""],
    ]


def timed(store, plan, cell=0, backend="fused", **seconds):
    job = plan.cell_measurement(list(plan.cells)[cell])
    values = {
        norm: {"train_seconds": times, "eval_seconds": times, "parameters": 2000, "peak_bytes": 3e6}
        for norm, times in seconds.items()
    }
    record = Measurement(
        identity=job.identity,
        kind="cost",
        subject=job.subject,
        values=values,
        environment={"backend": backend},
    )
    store.measurements.add(record, "cost")


def test_the_cost_ratio_is_taken_within_rounds(plans, store):
    timed(store, plans["table6"], batchnorm=[1, 2, 4], supernorm=[1.5, 2, 6])
    timed(store, plans["table6"], backend="torch", batchnorm=[1], supernorm=[3])
    rows = cost_table(Results(plans["table6"], store)).rows
    assert rows[-1][:3] == ["torch", "Ratio", "3.00 [1.49]"]
    assert [row[1:] for row in rows if row[0] == "fused"] == [
        ["BatchNorm", "2.00 [15.2]", "2.00", "2.0 [291.6]", "3.0 [2305]"],
        ["SuperNorm", "2.00 [22.6]", "2.00", "2.0 [293.2]", "3.0 [2347]"],
        ["Ratio", "1.50 [1.49]", "1.50", "1.00 [1.01]", "1.00 [1.02]"],
    ]


def test_each_setting_of_a_cost_table_has_its_own_ratio(store, tmp_path):
    (path := tmp_path / "mine.yaml").write_text(
        "title: Mine\nmeasure: cost\ndraw: cost\ngrids:\n"
        "  - {dataset: [zinc], model: [gcn], layers: [2, 4], norm: [batchnorm, supernorm]}\n"
        "  - {dataset: [zinc], model: [gcn], layers: [8], norm: [none]}\n"
    )
    with configs():
        (plan,) = plans_for([str(path)])
    timed(store, plan, 0, batchnorm=[1], supernorm=[2])
    timed(store, plan, 2, batchnorm=[4], supernorm=[5])
    table = cost_table(Results(plan, store))
    assert [[row[0], *row[2:4]] for row in [table.header, *table.rows]] == [
        ["Layers", "Norm", "Training, s per epoch"],
        ["l = 2", "BatchNorm", "1.00"],
        ["l = 2", "SuperNorm", "2.00"],
        ["l = 2", "Ratio", "2.00"],
        ["l = 4", "BatchNorm", "4.00"],
        ["l = 4", "SuperNorm", "5.00"],
        ["l = 4", "Ratio", "1.25"],
        ["l = 8", "NoNorm", "not run"],
    ]


def test_later_seeds_neither_change_the_choice_nor_count_before_it_is_made(plans, store):
    table4, key = plans["table4"], ("ogbg-molhiv", "gcn", 4, "none")
    plan = dataclasses.replace(table4, experiment=table4.experiment.model_copy(update={"tune_seeds": 2}))
    fill(store, plan, key, [0.6, 0.7, 0.8], candidate=0, valid=0.7)
    fill(store, plan, key, [0.9], candidate=1, valid=0.6)
    assert Results(plan, store).cells[key].values("test") == [0.6]

    loser = plan.cells[key][1]
    store.runs.add(record_of(plan.run(loser, 1).spec, test=0.9, valid=0.7), "run")
    store.runs.add(record_of(plan.run(loser, 2).spec, test=0.9, valid=1.0), "run")
    assert Results(plan, store).cells[key].values("test") == [0.6, 0.7, 0.8]
