import csv
import dataclasses
import functools
import io
import math

import numpy as np
import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.errors import InputError
from supernorm.planning.plan import Key
from supernorm.reporting.figures import DRAWINGS, render, rendering, styles
from supernorm.reporting.figures.projection import project
from supernorm.reporting.outputs import FIGURES, write_outputs
from supernorm.reporting.results import SHORTENED, TITLES, Results
from supernorm.runs.jobs import absence
from supernorm.runs.records import Measurement, RunRecord
from supernorm.runs.store import Store
from supernorm.settings.registry import NORMS

OWN = """
title: 'Costs $\\nonsense{ and $'
draw: depth
keep: [distances]
arms: {odd: {title: '$\\bad{$', set: {norm.calibration: false}}}
grids: [{dataset: [cora], model: [gcn], layers: [2, 4, 8], norm: [odd, batchnorm, supernorm]}]
"""


@functools.cache
def plan_of(name, shortened=""):
    with configs():
        return plans_for([name], shortened)[0]


def changed(plan, **fields):
    return dataclasses.replace(plan, experiment=plan.experiment.model_copy(update=fields))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    path = tmp_path_factory.mktemp("experiment") / "own.yaml"
    path.write_text(OWN)
    return plan_of(str(path))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def add(store, plan, where, seed=0, points=None, **fields):
    (key,) = [key for key in plan.cells if set(where) <= set(key)]
    run = plan.run(plan.cells[key][0], seed)
    if points:
        fields["embeddings"] = store.add_embeddings(run.identity, *points)
    fields = {"status": "finished", "config": run.spec.model_dump(), "kept": list(run.keep), **fields}
    store.runs.add(RunRecord(identity=run.identity, metric="rocauc", **fields), "run")


def sheet_of(plan, store):
    return DRAWINGS[plan.experiment.draw](Results(plan, store))


def plotted(sheet, series, quantity):
    return [point[3:] for point in sheet.points if (point.series, point.quantity) == (series, quantity)]


def close(rows):
    return [pytest.approx(row) for row in rows]


def legend(sheet):
    return [entry.label(name) for name, entry in sheet.legend.items()]


def said(sheet):
    return [text.get_text() for axes in sheet.figure.axes for text in axes.texts]


def test_every_figure_has_a_drawing(own, store):
    assert set(DRAWINGS) == set(FIGURES)
    with pytest.raises(InputError, match="learning-curves"):
        render(Results(changed(own, draw="scores"), store))


def test_demo_has_the_hand_computed_numbers_and_the_same_bytes_twice(store):
    plan = plan_of("demo")
    add(store, plan, ["supernorm"], 0, test=0.9, curves={"valid": [0.5, 0.7]})
    add(store, plan, ["supernorm"], 1, test=0.7, curves={"valid": [0.6, 1.0]})
    first = render(Results(plan, store))
    assert first["csv"].splitlines()[:4] == [
        "panel,series,quantity,x,y,std,seeds",
        "(a) Validation ROC-AUC,SuperNorm,valid,0,55.0,5.0,2",
        "(a) Validation ROC-AUC,SuperNorm,valid,1,85.0,15.0,2",
        "(b) Test ROC-AUC at the best epoch,SuperNorm,test,,80.0,10.0,2",
    ]
    assert first["png"].startswith(b"\x89PNG")
    assert first["pdf"].startswith(b"%PDF")
    assert b"Date" not in first["pdf"]
    assert len(first["png"]) < 250_000
    assert render(Results(plan, Store(store.root))) == first


def test_the_last_digits_of_the_layout_do_not_change_the_files(store, monkeypatch):
    plan = plan_of("demo")
    add(store, plan, ["supernorm"], test=0.9, curves={"valid": [0.5, 0.7]})
    first = render(Results(plan, store))
    solve = ConstrainedLayoutEngine.execute

    def solve_noisily(engine, figure):
        solve(engine, figure)
        for axes in figure.axes:
            axes.set_position(axes.get_position(original=True).translated(1e-12, 1e-12))
            axes.set_in_layout(True)

    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", solve_noisily)
    assert render(Results(plan, store)) == first


def test_curves_show_the_median_and_quartiles_of_the_seeds_that_have_a_value(store):
    plan = plan_of("figure3")
    add(store, plan, ["gin", "supernorm"], 0, curves={"train_loss": [1, 2, 3]})
    add(store, plan, ["gin", "supernorm"], 1, curves={"train_loss": [3, None]}, status="diverged")
    add(store, plan, ["gin", "supernorm"], 2, curves={"train_loss": [11]})
    add(store, plan, ["gin", "none"], curves={"train_loss": [None]}, status="diverged")
    add(store, plan, ["mlp", "none"], status="failed")
    sheet = sheet_of(plan, store)
    assert plotted(sheet, "GIN, SuperNorm", "train_loss") == [
        (0, 3, None, 3),
        (1, 2, None, 1),
        (2, 3, None, 1),
    ]
    ends = (plotted(sheet, "GIN, SuperNorm", f"train_loss, {end} quartile") for end in ("lower", "upper"))
    assert [points[0][1] for points in ends] == [2, 7]
    assert legend(sheet) == [
        "MLP, NoNorm (failed)",
        "MLP, SuperNorm (not run)",
        "GIN, NoNorm (diverged)",
        "GIN, SuperNorm (1 to 3 seeds, 1 diverged; not recorded in b, c, d, e, f)",
    ]
    assert sheet.legend["MLP, NoNorm"].style.linestyle != sheet.legend["GIN, NoNorm"].style.linestyle


def test_the_splits_of_one_quantity_share_the_range_of_their_means(store):
    plan = plan_of("figure3")
    for seed, spread in enumerate((-0.3, 0.3)):
        add(store, plan, ["gin", "none"], seed, curves={"train": [0.5 + spread, 0.7], "test": [0.55, 0.6]})
    train, _, test = sheet_of(plan, store).figure.axes[3:]
    assert train.get_ylim() == test.get_ylim() == pytest.approx((49, 71))


def test_huge_losses_do_not_flatten_a_panel(store):
    plan, calm = plan_of("figure3"), np.linspace(0.7, 0.5, 99).tolist()
    curves = {"train_loss": [900, *calm], "valid_loss": np.geomspace(1, 1e30, 100).tolist()}
    add(store, plan, ["gin", "none"], curves=curves)
    sheet = sheet_of(plan, store)
    assert sheet.figure.axes[0].get_ylim()[1] < 1
    assert "(a) cuts off a peak of 900." in sheet.notes
    assert sheet.figure.axes[1].get_yscale() == "log"


def test_depth_draws_the_depths_that_were_run(own, store):
    for seed, score in enumerate((0.6, 0.7, 0.8)):
        add(store, own, [2, "supernorm"], seed, valid=score, test=0.5, distances={"intra": score})
    add(store, own, [8, "supernorm"], valid=0.3, distances={"intra": None})
    sheet = sheet_of(own, store)
    assert plotted(sheet, "SuperNorm", "valid") == close([(2, 70, math.sqrt(200 / 3), 3), (8, 30, 0, 1)])
    assert plotted(sheet, "SuperNorm", "test") == [(2, 50, 0, 3)]
    assert plotted(sheet, "SuperNorm", "intra") == close([(2, 0.7, math.sqrt(0.02 / 3), 3)])
    assert sheet.figure.axes[0].lines[0].get_xydata().tolist() == close([[2, 70], [8, 30]])
    assert said(sheet) == ["not recorded"]
    assert "7 of 9 points have no record" in sheet.notes[-1]


def test_the_ablations_page_has_the_scores_below_the_figure(store):
    plan = plan_of("figure6")
    for seed, score in enumerate((0.61, 0.65)):
        add(store, plan, ["no-calibration"], seed, valid=0.7, test=score)
    write_outputs(Results(plan, store))
    page = (store.root / "figures" / "figure6.md").read_text(encoding="utf-8")
    (row,) = [line for line in page.partition("(figure6.png)")[2].splitlines() if "Enhancement only" in line]
    assert "63.00 ± 2.00 (n=2)" in row


def test_ablation_takes_curves_from_the_shallow_cells_and_weights_from_the_deep_one(store):
    plan = plan_of("figure6")
    add(store, plan, [4, "supernorm"], curves={"test": [0.6] * 450}, weights={"calibration": [9]})
    for seed, last in enumerate((-0.1, -0.3)):
        add(store, plan, [32], seed, curves={"test": [0.1]}, weights={"calibration": [0, last]})
    sheet = sheet_of(plan, store)
    assert plotted(sheet, "SuperNorm", "test") == [(epoch, 60, 0, 1) for epoch in range(200)]
    assert plotted(sheet, "calibration weight", "weight") == close([(1, 0, 0, 2), (2, -0.2, 0.1, 2)])


def test_each_norm_keeps_one_look_of_its_own(own, store):
    assert set(styles.NORMS) <= set(NORMS)
    looks = [*styles.NORMS.values(), *styles.ARMS]
    assert len({look.color for look in looks}) == len({look.marker for look in looks}) == len(looks)
    assert not {look.color for look in styles.NAMED_ARMS.values()} & {look.color for look in styles.ARMS}
    colours = {TITLES[norm]: look.color for norm, look in styles.NORMS.items()}
    for plan in (own, *map(plan_of, ("demo", "figure3", "figure6"))):
        for name, entry in sheet_of(plan, store).legend.items():
            if (norm := name.split(", ")[-1]) in colours:
                assert entry.style.color == colours[norm]
    many = dataclasses.replace(own, cells={Key("cora", "gcn", 2, f"arm{n}"): [] for n in range(12)})
    assert len({styles.style(many, key) for key in many.cells}) == 12


@pytest.mark.parametrize("draw", ["limits", "learning-curves", "depth", "embeddings", "ablation", "demo"])
def test_an_empty_store_says_why(draw, own, store):
    plan = changed(own, draw=draw)
    assert set(said(sheet_of(plan, store))) - {"v", "v₁", "v₂"} == {"not run"}
    note = Measurement(
        identity=absence("cora").identity, kind="absence", subject={}, values={"reason": "off"}
    )
    store.measurements.add(note, "cora")
    assert set(said(sheet_of(plan, store))) - {"v", "v₁", "v₂"} == {"no data"}


def test_names_are_plain_text_and_shortened_runs_are_stamped(own, store):
    plan = dataclasses.replace(own, shortened="quick")
    add(store, plan, [2, "odd"], valid=0.5)
    sheet = sheet_of(plan, store)
    (row,) = csv.DictReader(io.StringIO(rendering.files(sheet, plan)["csv"]))
    assert (row["series"], row["shortened"]) == ("$\\bad{$", "quick")
    texts = {text.get_text() for text in sheet.figure.findobj(Text)}
    assert {SHORTENED["quick"], plan.experiment.title, "$\\bad{$ (1 seed; not recorded in a′, b, c)"} <= texts


def test_embeddings_show_three_classes_and_survive_a_collapse(store):
    plan, classes = plan_of("figure5"), np.arange(20) % 4
    values = np.random.RandomState(0).randn(20, 5)
    add(store, plan, ["pairnorm"], points=(values, classes), test=0.514)
    add(store, plan, ["nodenorm"], points=(np.ones((20, 5)), classes))
    add(store, plan, ["meannorm"], status="diverged")
    sheet = sheet_of(plan, store)
    spread, collapsed = (
        np.array([(point.x, point.y) for point in sheet.points if name in point.panel])
        for name in ("PairNorm", "NodeNorm")
    )
    assert spread.shape == collapsed.shape == (15, 2)
    assert (spread.min(axis=0).tolist(), spread.max(axis=0).tolist()) == ([-1, -1], [1, 1])
    assert not collapsed.any()
    assert "test accuracy 51.4%" in sheet.figure.axes[0].get_xlabel()
    assert "15 nodes on 1 point" in sheet.figure.axes[1].get_xlabel()
    assert legend(sheet) == ["class 0", "class 1", "class 2"]
    assert said(sheet) == ["diverged", "not run", "not run", "not run"]
    assert sheet_of(plan, store).points == sheet.points


@pytest.mark.parametrize("rows", [[[0, 1], [1, 0], [0, 1]], [[1e-30], [2e-30], [5e-30]], [[3, 4]]])
def test_projection_of_a_few_points_stays_within_the_axes(rows):
    points = project(np.array(rows))
    assert points.shape == (len(rows), 2)
    assert np.abs(points).max() <= 1 + 1e-9


def test_circulants_have_the_factors_of_their_subgraphs(store):
    sheet = sheet_of(plan_of("figure2"), store)
    assert [point.y for point in sheet.points if point.quantity != "factor"] == [5, 7, 5, 4]
    # A star with four leaves: density 0.4, and eigenvalues 2 and -2.
    star = 0.4 * 25 + 5 * 0.01**2 + 0.01 * (2 + 2 * 0.01)
    assert plotted(sheet, "C₈(1, 3)", "factor")[0][1] == pytest.approx(star)

    points = sheet_of(plan_of("figure7"), store).points
    factor, share, calibration = (np.array([point.y for point in points[at::3]]) for at in range(3))
    assert share == pytest.approx([1 / 8] * 4)
    assert calibration == pytest.approx(factor / 8)
    assert (np.diff(factor) > 1).all()
