import csv
import os
from pathlib import Path

import pytest

from supernorm.config import composing
from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.errors import InputError
from supernorm.nn.networks import GraphNetwork
from supernorm.nn.sizes import Sizes
from supernorm.planning.plan import Key, parse_filter, select
from supernorm.reporting.results import Results
from supernorm.runs.identity import canonical
from supernorm.runs.store import Store

SCORE_TABLES = [1, 2, 3, 4, 5, 10, 11, 12, 13]
OUR_NAMES = {"mutag": "tu-MUTAG", "pas+fps": "pas"}


@pytest.fixture(scope="module")
def plans():
    with configs():
        return {plan.name: plan for plan in plans_for(["all"])}


def test_table_2_is_162_cells_by_10_seeds_in_an_order_that_fills_it_early(plans):
    jobs = select([plans["table2"]], {})
    assert (len(plans["table2"].cells), len({job.identity for job in jobs})) == (162, 1620)
    assert [job.spec.seed for job in jobs] == [seed for seed in range(10) for _ in range(162)]
    ends = [(job.dataset, job.spec.model.layers) for job in (jobs[0], jobs[161])]
    assert ends == [("ogbg-moltoxcast", 4), ("ogbg-molhiv", 32)]


@pytest.mark.parametrize("number", SCORE_TABLES)
def test_every_number_of_the_paper_has_its_cell(plans, number, tmp_path):
    results = Results(plans[f"table{number}"], Store(tmp_path))
    shown = [
        cell.published(name) for cell in results.cells.values() for name in results.plan.experiment.values
    ]
    assert sorted(set(map(str, filter(None, shown)))) == sorted(map(str, results.paper))


@pytest.mark.parametrize("number", [*SCORE_TABLES, 6, 14])
def test_the_grids_cover_the_published_table(plans, number):
    path = Path(os.environ.get("SUPERNORM_DATA", "")).parent / "paper" / "published.csv"
    if not path.is_file():
        pytest.skip("needs paper/published.csv beside SUPERNORM_DATA")
    plan = plans[f"table{number}"]
    published = [
        row for row in csv.DictReader(path.read_text().splitlines()) if row.pop("table") == str(number)
    ]
    places = [key._asdict() for key in plan.cells] + [{"dataset": name} for name in plan.experiment.subjects]

    def matches(row, ours):
        return all(str(ours[name]) == OUR_NAMES.get(row[name], row[name]) for name in ours if row[name])

    assert len(published) == len(plan.experiment.paper)
    for row in published:
        assert any(matches(row, ours) for ours in plan.experiment.paper), row
        assert any(matches(row, place) for place in places), row


@pytest.mark.parametrize(
    ("table", "key", "trainer", "dropouts", "node_norm"),
    [
        # lr, batch, epochs, patience, min_lr, warm-up, first selectable
        ("table1", ("imdb-binary", "gin", 1), (1e-3, 32, 300, 10, 0, 50, 0), (0, 0), False),
        ("table1", ("imdb-binary", "gin", 4), (1e-3, 32, 200, 10, 0, 0, 0), (0.5, 0.3), False),
        ("table2", ("ogbg-moltoxcast", "gat", 16), (1e-3, 128, 450, 15, 1e-5, 0, 50), (0.5, 0.5), False),
        ("table2", ("ogbg-molhiv", "gcn", 4), (1e-3, 256, 450, 15, 1e-5, 0, 50), (0.5, 0.5), False),
        ("table4", ("zinc", "gcn", 4), (1e-3, 128, 450, 15, 1e-5, 0, 50), (0, 0), False),
        ("table4", ("ogbg-molhiv", "gcn", 4), (1e-3, 256, 450, 15, 1e-5, 0, 50), (0.5, 0), False),
        ("figure4", ("cora", "gcn", 16), (1e-2, 128, 450, 10, 1e-5, 0, 0), (0.5, 0.5), True),
        ("table3", ("pubmed", "gcn", 4), (1e-2, 128, 450, 15, 1e-5, 0, 0), (0.5, 0.5), True),
        ("table3", ("ogbl-collab", "graphsage", 4), (1e-2, 65536, 450, 15, 1e-5, 0, 0), (0, 0), True),
    ],
)
def test_runs_follow_the_protocol(plans, table, key, trainer, dropouts, node_norm):
    spec = plans[table].cells[Key(*key, "supernorm")][0].spec
    names = "lr", "batch_size", "epochs", "patience", "min_lr", "warmup", "first_selectable"
    assert tuple(getattr(spec.trainer, name) for name in names) == trainer
    assert (spec.model.dropout, spec.model.input_dropout, spec.norm.node_norm) == (*dropouts, node_norm)


@pytest.mark.parametrize(("dataset", "outputs", "hidden"), [("ogbg-moltoxcast", 617, 128), ("zinc", 1, 64)])
def test_the_graph_head_narrows_only_before_few_outputs(plans, dataset, outputs, hidden):
    spec = plans["table2"].cells[Key(dataset, "gcn", 4, "none")][0].spec
    head = GraphNetwork(spec.model, spec.norm, Sizes(outputs)).head
    assert [tuple(layer.weight.shape) for layer in head.layers] == [(hidden, 128), (outputs, hidden)]


@pytest.mark.parametrize(("layers", "stays_on"), [(1, False), (4, True)])
def test_dropout_on_ones_stays_on_where_there_is_any(plans, layers, stays_on):
    spec = plans["table1"].cells[Key("imdb-binary", "gin", layers, "batchnorm")][0].spec
    assert canonical(spec).model.drop_ones_in_evaluation == stays_on


def test_a_cell_is_the_run_that_the_same_words_give_by_hand(plans):
    with configs():
        by_hand = composing.run_spec(
            composing.compose(["dataset=zinc", "model=gin", "norm=none", "model.layers=16"])
        )
    assert plans["table2"].cells[Key("zinc", "gin", 16, "none")][0].spec == by_hand


def test_experiments_share_runs_and_keep_what_any_of_them_needs(plans):
    jobs = select([plans["figure4"], plans["figure5"]], parse_filter("layers=32 norm=supernorm"), 2)
    assert [job.keep for job in jobs] == [("distances", "embeddings"), ("distances",)]


def test_filters(plans):
    jobs = select([plans["table2"]], parse_filter("dataset=zinc model=gcn layers=4, 16 seed=7"))
    assert len(jobs) == 12
    assert {(job.dataset, job.spec.model.name, job.spec.seed) for job in jobs} == {("zinc", "gcn", 7)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zinc", "Write it as"),
        ("data=zinc", "Did you mean 'dataset'"),
        ("dataset=molhiv", "Did you mean 'ogbg-molhiv'"),
        ("layers=5", "4, 16, 32"),
    ],
)
def test_a_bad_filter_is_explained(plans, text, message):
    with pytest.raises(InputError, match=message):
        select([plans["table2"]], parse_filter(text))


def test_a_claim_selects_the_cells_that_it_compares(plans):
    jobs = select(list(plans.values()), {}, 1, claim="less-over-smoothing")
    places = {(job.dataset, job.spec.model.layers) for job in jobs}
    assert places == {
        (name, n) for name in ("pubmed", "ogbn-proteins", "ogbl-collab", "cora") for n in (16, 32)
    }
    assert (
        len(jobs) == 3 * 2 * 2 * 7 + 2 * 8 + 2 * 2 + 3
    )  # Table 3, Figure 4, and the controls on Pubmed and Cora


def test_the_papers_tables_start_graphnorm_at_0_and_the_control_holds_both_starts(plans):
    control = select([plans["graphnorm-start"]], {})
    tables = select([plans["table2"], plans["table4"]], parse_filter("norm=graphnorm"))
    assert {job.spec.norm.mean_scale for job in tables} == {0}
    shared = {job.identity for job in tables}
    assert {(job.spec.norm.mean_scale, job.identity in shared) for job in control} == {(0, True), (1, False)}
