import csv
import re
import statistics
import time
from pathlib import Path

import pytest

from supernorm.planning import experiment
from supernorm.runs.store import Store
from supernorm.training.loop import Trainer

LOCAL = Path("results/local")
OWN = """title: Mine
seeds: 2
grids:
  - dataset: [zinc]
    model: [gcn]
    layers: [1]
    norm: [none, supernorm]
    tune: {trainer.weight_decay: [5e-5, 1e-5]}
"""
# Their other cells differ only in depth or split.
PART_OF_THE_LARGEST = {
    "table2": "layers=4",
    "table3": "layers=4",
    "figure4": "layers=0,4,32",
    "modern": "seed=0",
}


@pytest.mark.parametrize("name", experiment.names())
def test_every_experiment_runs_on_generated_data(cli, name):
    command = ["reproduce", name, "--generated"]
    if name in PART_OF_THE_LARGEST:
        command += ["--only", PART_OF_THE_LARGEST[name]]
    code, said = cli(*command)
    assert code == 0, said
    assert "left to do" not in said
    assert [path.name for path in LOCAL.glob("tables")] == []
    written = {path.suffix: path for path in LOCAL.glob(f"generated/*/{name}.*")}
    assert set(written) >= ({".png", ".pdf"} if name.startswith("figure") else {".md", ".csv", ".tex"})
    if ".md" in written:
        assert "Not a result of the paper" in (text := written[".md"].read_text())
        assert "not run" not in text or name in PART_OF_THE_LARGEST
    assert " left: roughly" not in cli(*command, "--dry")[1]


def test_the_norms_take_turns_when_they_are_timed(cli, monkeypatch):
    turns, train_epoch = [], Trainer.train_epoch

    def noted(trainer, epoch, rate, batches=None):
        if batches is None:
            turns.append((epoch, trainer.task.spec.norm.name))
        return train_epoch(trainer, epoch, rate, batches)

    monkeypatch.setattr(Trainer, "train_epoch", noted)
    assert cli("reproduce", "table6", "--generated")[0] == 0
    (record,) = Store(LOCAL).measurements
    timed = len(record.values["supernorm"]["train_seconds"])
    assert timed > 0
    assert turns == [(epoch, norm) for epoch in range(timed + 1) for norm in ("batchnorm", "supernorm")]


def test_one_epoch_is_too_short_to_time(cli):
    Path("mine.yaml").write_text(
        "title: Mine\nmeasure: cost\ndraw: cost\ngrids:\n"
        "  - {dataset: [regular], model: [gin], layers: [1], norm: [none], set: {trainer.epochs: 1}}\n"
    )
    code, said = cli("reproduce", "mine.yaml")
    assert code != 0
    assert "Raise trainer.epochs" in said
    assert "Traceback" not in said
    assert not list(Store(LOCAL).measurements)


def test_the_demo_separates_what_1wl_cannot(cli):
    code, said = cli("demo")
    scores = {}
    for record in Store(LOCAL).runs:
        scores.setdefault((record.config["norm"]["name"], record.config["factor"]["source"]), []).append(
            record.test
        )
    assert code == 0
    assert max(scores["batchnorm", "subgraph"] + scores["supernorm", "constant"]) <= 0.6
    assert min(scores["supernorm", "subgraph"]) >= 0.95
    assert f"{100 * statistics.fmean(scores['supernorm', 'subgraph']):.2f}" in said
    assert (LOCAL / "figures/demo.png").stat().st_size > 10_000


def test_a_dry_run_only_plans(cli):
    code, said = cli("reproduce", "table13", "--generated", "--dry", "--seeds", 3, "--only", "model=gcn")
    assert (code, LOCAL.exists()) == (0, False)
    assert "12 of 12 runs left: roughly" in said
    assert re.findall(r"^\| (\w+) +\| +(\d*) \| +(\d+) \|", said, re.MULTILINE) == [
        ("Pubmed", "2", "6"),
        ("Pubmed", "3", "6"),
        ("All", "", "12"),
    ]


def test_a_claim_and_a_budget_run_whole_comparisons_in_the_planned_order(cli):
    Path("mine.yaml").write_text(
        "title: Mine\nseeds: 2\ntune_seeds: 1\nevidence: [{claim: best-on-graphs, against: [none]}]\ngrids:\n"
        "  - {dataset: [zinc], model: [gcn], layers: [8], norm: [none, supernorm], tune: {trainer.lr: [0.1, 0.01]}}\n"
        "  - {dataset: [zinc], model: [gcn], layers: [1], norm: [none, batchnorm, supernorm]}\n"
    )
    code, said = cli(
        "reproduce", "mine.yaml", "--generated", "--seeds", 2, "--claim", "best-on-graphs", "--budget", "1h"
    )
    assert (code, "Within 60 min: 10 runs" in said) == (0, True)
    records = sorted(Store(LOCAL).runs, key=lambda record: record.written_at)
    order = [(record.config["model"]["layers"], record.config["seed"]) for record in records]
    assert order == [(1, 0)] * 2 + [(8, 0)] * 4 + [(1, 1)] * 2 + [(8, 1)] * 2


def test_a_missing_dataset_marks_its_cells_with_the_reason(cli):
    code, said = cli("reproduce", "table5")
    text = (LOCAL / "tables/table5.md").read_text()
    assert code == 0
    assert "Skipped: ogbl-collab is not on this machine, and SUPERNORM_OFFLINE forbids downloads." in said
    assert "`supernorm data ogbl-collab`" in said
    assert "120 runs cannot start without their data. They would take roughly" in said
    assert ("12 of 12 cells not run" in text, "|" in text) == (True, False)
    assert "51.91,0.874,,no data" in (LOCAL / "tables/table5.csv").read_text()
    assert "No data for ogbn-proteins. The last machine to try it reported: ogbn-proteins is not on" in text


def test_a_failed_run_is_listed_the_rest_go_on_and_the_next_command_retries_it(cli, monkeypatch):
    original = Trainer.test_best
    with monkeypatch.context() as patch:
        patch.setattr(
            Trainer, "test_best", lambda self: original(self) if self.task.spec.model.layers == 2 else 1 / 0
        )
        code, said = cli("reproduce", "table13", "--generated", "--only", "model=gcn")
    assert code == 1
    assert said.count("-seed0: ZeroDivisionError") == 2
    assert (LOCAL / "generated/tables/table13.md").read_text().count("1 failed") == 2

    status = cli("status", "table13", "--generated")[1]
    assert "|table13|2|0|2|4|" in status.replace(" ", "")
    assert "failed  pubmed-gcn3-none-seed0" in status

    assert cli("reproduce", "table13", "--generated", "--only", "model=gcn")[0] == 0
    assert cli("status", "--csv", "all.csv")[0] == 0
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert sorted(row["status"] for row in rows) == ["failed"] * 2 + ["finished"] * 4
    assert {row["config.model.layers"] for row in rows} == {"2", "3"}


def test_the_budget_stops_at_a_checkpoint_and_still_writes_the_table(cli, monkeypatch):
    original, clock = Trainer.train_epoch, [time.time()]

    def slow_epoch(*arguments):
        clock[0] += 60
        return original(*arguments)

    monkeypatch.setattr("time.time", lambda: clock[0])
    monkeypatch.setattr(Trainer, "train_epoch", slow_epoch)
    code, said = cli("reproduce", "table13", "--generated", "--budget", "4m30s")
    assert (code, len(list(Store(LOCAL).runs))) == (0, 1)
    assert "7 left to do" in said
    assert (LOCAL / "generated/tables/table13.md").read_text().count("7 of 8 cells not run") == 1
    assert "resumes at epoch 2" in cli("reproduce", "table13", "--generated")[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_experiment_is_one_file(cli, encoding):
    Path("mine.yaml").write_bytes(OWN.replace("\n", "\r\n").encode(encoding))
    code, said = cli("reproduce", "mine.yaml", "--generated", "backend=torch")
    assert code == 0
    assert "trainer.weight_decay = " in said
    assert "seed0 trainer.weight_decay=5e-05: test" in said
    assert [record.environment["backend"] for record in Store(LOCAL).runs] == ["torch"] * 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", "seed=2: Extra inputs"),
        ("seeds: 2", "seeds: 2\nseeds: 3", "duplicate key"),
        ("[gcn]", "[gcn", "Cannot read"),
        ("none,", "None,", "Did you mean 'none'"),
        ("weight_decay", "decay", "Did you mean 'trainer.weight_decay'"),
        ("seeds: 2", "evidence: [{claim: best}]", "Unknown claim in mine"),
        ("seeds: 2", "draw: pie", "Choose from"),
        ("seeds: 2", "draw: cost", "needs `measure: cost`"),
        ("seeds: 2", "draw: embeddings", "needs nodes with classes"),
        ("seeds: 2", "rows: [model]", "share a place"),
        ("seeds: 2", "paper: |\n  norm,mean\n  none,high", "not a number"),
        ("Mine", "!!python/object/apply:os.mkdir [made]", "Cannot read"),
    ],
)
def test_a_bad_experiment_file_is_explained_before_any_run(cli, old, new, message):
    Path("mine.yaml").write_text(OWN.replace(old, new))
    code, said = cli("reproduce", "mine.yaml", "--generated")
    assert (code, [path.name for path in Path().iterdir()]) == (2, ["mine.yaml"])
    assert message in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table99", "Choose from: all, table1"),
        ("table2 --budget 30", "90s, 30m"),
        ("table2 --claim best-on-graph", "Did you mean 'best-on-graphs'"),
        ("table7 --claim best-on-graphs", "does not rest on table7"),
        ("table2 --jobs 0", "from 1 up"),
        ("table2 --launcher pbs", "slurm"),
        ("table2 --device cuda", "needs CUDA"),
        ("table2 trainer.epochs=5", "cannot be set here"),
        ("table2 --only dataset=zinc model=gcn", "Quote the whole filter"),
        ("table2 backend=fast", "backend='fast'"),
        ("table2 --quik", "unrecognized"),
    ],
)
def test_bad_options_are_explained(cli, words, message):
    code, said = cli("reproduce", *words.split())
    assert code == 2
    assert message in said


@pytest.mark.parametrize(
    "words", ["reproduce table13 --generated --launcher slurm", "train -m trainer=generated launcher=slurm"]
)
def test_slurm_without_a_cluster_is_explained(cli, monkeypatch, tmp_path, words):
    pytest.importorskip("submitit")
    monkeypatch.setenv("PATH", str(tmp_path))
    code, said = cli(*words.split())
    assert code == 2
    assert "srun on the PATH" in said


def test_quick_runs_on_the_real_molecules_stay_apart_from_the_papers_table(cli, real_data):
    for folder in ("ogbg_moltoxcast", "ogbg_molhiv", "ZINC"):
        real_data(folder)
    only = "--only", "model=gcn layers=4 norm=supernorm"
    assert cli("reproduce", "table2", "--quick", *only)[0] == 0
    assert (LOCAL / "quick/tables/table2.md").read_text().count("(n=1)") == 3
    assert "3 of 3 runs left" in cli("reproduce", "table2", "--dry", "--seeds", 1, *only)[1]


def test_only_the_value_that_validates_best_on_the_tuning_seeds_runs_the_other_seeds(cli):
    Path("mine.yaml").write_text(
        "title: Mine\nseeds: 4\ntune_seeds: 2\ngrids:\n"
        "  - {dataset: [zinc], model: [gcn], layers: [1], norm: [none], tune: {trainer.lr: [1e-9, 1e-2]}}\n"
    )
    command = "reproduce", "mine.yaml", "--generated", "--seeds", 4
    code, said = cli(*command, "--only", "seed=0,3")
    assert code == 0
    assert ("1 run must wait until the tuned settings are chosen" in said, "same command" in said) == (
        True,
        False,
    )
    assert "seed3 trainer.lr=?" in cli("status", *command[1:], "--list")[1]
    assert [record.config["seed"] for record in Store(LOCAL).runs] == [0, 0]

    code, said = cli(*command)
    assert "4 of 6 runs left" in said
    assert (code, "left to do" in said, "(n=4)" in said) == (0, False, True)
    valid = {1e-9: {}, 1e-2: {}}
    for record in Store(LOCAL).runs:
        valid[record.config["trainer"]["lr"]][record.config["seed"]] = record.valid
    assert valid[1e-2][0] + valid[1e-2][1] < valid[1e-9][0] + valid[1e-9][1]
    assert (sorted(valid[1e-9]), sorted(valid[1e-2])) == ([0, 1], [0, 1, 2, 3])
