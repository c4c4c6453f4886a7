"""The experiment `modern`, and what it asks of experiment files and the catalog."""

from dataclasses import replace

import numpy as np
import pytest

from supernorm.config.experiment_plans import plans_for
from supernorm.config.hydra_setup import configs
from supernorm.data import load_dataset
from supernorm.data.prepared import dataset_of
from supernorm.errors import InputError
from supernorm.planning.plan import Key, select
from supernorm.reporting.results import Results
from supernorm.runs.identity import identity
from supernorm.runs.store import Store
from supernorm.settings import RunSpec


@pytest.fixture(scope="module")
def modern():
    with configs():
        return plans_for(["modern"])[0]


def test_each_grid_has_its_own_seeds_and_splits(modern):
    def runs(dataset):
        jobs = select([modern], {"dataset": [dataset], "norm": ["batchnorm"]})
        return [(job.spec.seed, job.spec.dataset.split_index) for job in jobs]

    assert runs("minesweeper") == [(at, at) for at in range(3)]
    assert runs("squirrel") == [(at, at) for at in range(10)]
    assert runs("ogbg-molhiv") == [(at, None) for at in range(10)]
    assert len(select([modern], {})) == 6 * 3 + 5 * 10 + 4 * (10 + 3 + 3)


def test_the_benchmark_shares_its_modern_settings_runs(modern):
    only = {"dataset": ["squirrel"]}
    with configs():
        (benchmark,) = plans_for(["benchmark"])
    runs = {job.identity for job in select([replace(benchmark, borrowed=frozenset())], only)}
    assert len(runs) == 9
    assert runs <= {job.identity for job in select([modern], only)}


def test_the_benchmarks_baselines_on_molecules_are_table_2s_runs():
    only = {"dataset": ["ogbg-moltoxcast", "zinc"]}
    with configs():
        benchmark, table2 = plans_for(["benchmark", "table2"])
    papers = {job.identity for job in select([table2], only)}
    jobs = select([replace(benchmark, borrowed=frozenset())], only)
    assert {job.spec.norm.name for job in jobs if job.identity not in papers} == {"layernorm"}


def test_a_published_split_is_part_of_the_identity_and_of_the_record(modern):
    specs = [each.spec for each in select([modern], {"dataset": ["minesweeper"], "norm": ["batchnorm"]})]
    specs = [spec.model_copy(update={"seed": 0}) for spec in specs]
    assert len(set(map(identity, specs))) == 3
    for spec in specs:
        assert identity(RunSpec.model_validate(spec.model_dump(mode="json"))) == identity(spec)


def test_published_scores_stand_beside_batchnorm_and_count_towards_no_claim(modern, tmp_path):
    results = Results(modern, Store(tmp_path))
    published = {key: cell.published("test")["mean"] for key, cell in results.cells.items() if cell.paper}
    assert {key.norm for key in published} == {"batchnorm"}
    assert published[Key("minesweeper", "residual-gcn", 12, "batchnorm")] == "97.86"
    assert not modern.experiment.tests_the_paper
    assert "Shortened" in results.title("model", "gin-plus-short")


@pytest.mark.parametrize(
    ("name", "file"), [("minesweeper", "minesweeper"), ("squirrel", "squirrel_filtered")]
)
def test_the_heterophilous_sets_have_the_splits_of_their_files(modern, real_data, name, file):
    arrays = np.load(real_data("heterophilous") / f"{file}.npz")
    run = select([modern], {"dataset": [name], "norm": ["batchnorm"]})[2]
    dataset = dataset_of(run.spec.dataset)
    assert dataset.provenance == ""
    assert np.array_equal(dataset.labels.ravel(), arrays["node_labels"])
    for part, masks in (("train", "train_masks"), ("valid", "val_masks"), ("test", "test_masks")):
        assert np.array_equal(dataset.splits[part], np.flatnonzero(arrays[masks][2]))


@pytest.mark.parametrize(("name", "index"), [("cora", 1), ("squirrel", 10)])
def test_a_split_that_is_not_published_is_refused(name, index):
    with pytest.raises(InputError, match=f"none with the number {index}"):
        load_dataset(name, split_index=index)
