"""What a model's file holds, and what predicting with it touches. Never regenerate the samples."""

import shutil
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import supernorm
from supernorm.data import own
from supernorm.errors import LayerError
from supernorm.inference import archive
from supernorm.runs.store import Store
from supernorm.settings import OwnFiles

SAMPLES = Path(__file__).parents[1] / "samples"
GRAPH = nx.powerlaw_cluster_graph(30, 2, 0.5, seed=0)
EDGES = "dataset=edges", "dataset.path=edges.txt"
TASKS = {
    "node": (*EDGES, "dataset.features=features.csv", "dataset.labels=labels.csv"),
    "link": (*EDGES, "dataset.metric=hits@1"),
}
AS_THE_SAMPLES = (
    *("recipe=paper", "model.width=8", "model.layers=2", "model.dropout=0", "model.head_dropout=0"),
    *("trainer.epochs=20", "trainer.lr=0.01", "backend=torch"),
)
LAYER = """import torch

class Gain(torch.nn.Module):
    _call_ = "torch"

    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, h):
        return 2 * self.weight * h
"""


@pytest.fixture
def graph_files(cli):
    Path("edges.txt").write_text("".join(f"n{u} n{v}\n" for u, v in GRAPH.edges))
    Path("features.csv").write_text("node,a,b\n" + "".join(f"n{v},{v % 3},{v / 7}\n" for v in GRAPH))
    Path("labels.csv").write_text("node,class\n" + "".join(f"n{v},{'xyz'[v % 3]}\n" for v in GRAPH))


def assert_predicts_as(path, sample):
    stored = SAMPLES / f"{sample}-predictions.csv"
    found, expected = supernorm.load_model(path).predict(stored), pd.read_csv(stored)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)


def assert_holds_no_graph(path, task):
    shapes = {name: array.shape for name, array in safetensors.numpy.load_file(path).items()}
    assert {name for name in shapes if ".layers." not in name} == {"table/rows", "names/nodes"}
    assert shapes["table/rows"] == (30, 3 if task == "node" else 8)
    assert supernorm.load_model(path).saved.names.nodes == sorted(f"n{v}" for v in GRAPH)


@pytest.mark.parametrize("kind", ["molecule", "node", "link"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_sample_predicts_its_stored_values(version, kind):
    if kind == "molecule":
        pytest.importorskip("rdkit")
    assert_predicts_as(SAMPLES / f"model-{version}-{kind}.safetensors", f"model-{version}-{kind}")


@pytest.mark.parametrize("task", TASKS)
def test_a_model_holds_no_graph_also_if_its_run_stored_an_earlier_one(task, cli, graph_files, monkeypatch):
    # The sample was trained with the column `a`, which restates the label.
    monkeypatch.setattr("supernorm.data.own.node_features._FEWEST_TELLING", len(GRAPH))
    words = "train", *TASKS[task], *AS_THE_SAMPLES
    assert cli(*words, "--save", "new")[0] == 0
    assert_holds_no_graph("new", task)
    (stored,), earlier = Path("results/local/models").iterdir(), SAMPLES / f"model-2-{task}.safetensors"
    shutil.copy(earlier, stored)
    assert "may hold your data" in cli(*words, "keep=[model]")[1]
    assert "already stored" in cli(*words, "--save", "renewed")[1]
    assert_holds_no_graph("renewed", task)
    assert_predicts_as("renewed", f"model-2-{task}")
    assert stored.read_bytes() == earlier.read_bytes()


def test_regression_targets_of_nodes_are_predicted_in_the_users_units(graph_files):
    Path("labels.csv").write_text("node,y\n" + "".join(f"n{v},{1000.5 + 9 * v}\n" for v in GRAPH))
    record = supernorm.train(
        *EDGES, "dataset.labels=labels.csv", "trainer.epochs=1", "backend=torch", save="m"
    )
    dataset, names, _ = own.load(OwnFiles(format="edges", path="edges.txt", labels="labels.csv"))
    test = dataset.splits["test"]
    errors = supernorm.load_model("m").predict([names.nodes[at] for at in test]).y - dataset.labels[test, 0]
    assert np.mean(errors**2) ** 0.5 == pytest.approx(record.test, rel=1e-4)


def test_predicting_needs_no_cache_and_stores_nothing(cli, monkeypatch):
    pytest.importorskip("rdkit")
    Path("new.csv").write_text("smiles\nCCO\nc1ccccc1\n")
    Path("file").touch()  # below which not even root can write
    for cache in ("cache", "file/cache"):
        monkeypatch.setenv("SUPERNORM_CACHE", cache)
        code, said = cli("predict", SAMPLES / "model-2-molecule.safetensors", "new.csv")
        assert code == 0, said
    assert sorted(path.name for path in Path().iterdir()) == ["file", "new.csv"]


def write_layer(text):
    """As if a new process then started."""
    Path("edited.py").write_text(text)
    sys.modules.pop("edited", None)
    shutil.rmtree("__pycache__", ignore_errors=True)


def train_with(cli, dataset, *layer):
    words = f"dataset={dataset}", "trainer=generated", "trainer.epochs=1", "model.layers=1", "backend=torch"
    code, said = cli("train", *words, *layer, "--save", "m")
    assert code == 0, said


def test_an_edited_layer_is_refused_until_the_change_is_accepted(cli):
    pytest.importorskip("rdkit")
    write_layer(LAYER)
    train_with(cli, "ogbg-molesol", "+norm._target_=edited.Gain")
    Path("new.csv").write_text("smiles\nCCO\n")
    words = "predict", "m", "new.csv", "--trust"
    code, before = cli(*words)
    assert (code, before.startswith("smiles,")) == (0, True)
    write_layer(LAYER.replace("2 *", "200 *"))
    code, said = cli(*words)
    assert (code, "--accept-changed-code" in said, "CCO" in said) == (2, True, False)
    write_layer(LAYER.replace("2 * self.weight", "self.weight * 2"))
    assert cli(*words, "--accept-changed-code") == (0, before)
    assert len(supernorm.load_model("m", trust=True, accept_changed_code=True).predict(["O"])) == 1
    write_layer(LAYER.replace("weight", "gain"))
    code, said = cli(*words, "--accept-changed-code")
    assert (code, "do not fit today's edited.Gain" in said) == (2, True)


def test_a_value_that_was_changed_in_memory_is_an_edit_too(cli):
    pytest.importorskip("rdkit")
    write_layer(LAYER.replace("2 * self.weight", "GAIN * self.weight") + "\nGAIN = 2\n")
    train_with(cli, "ogbg-molesol", "+norm._target_=edited.Gain")
    supernorm.load_model("m", trust=True)
    sys.modules["edited"].GAIN = 100
    with pytest.raises(LayerError, match="has changed"):
        supernorm.load_model("m", trust=True)


def test_a_node_model_predicts_without_its_layers_code(cli):
    write_layer(LAYER)
    train_with(cli, "cora", "+norm._target_=edited.Gain")
    before = supernorm.load_model("m", trust=True).predict([0, 1])
    write_layer("raise SystemExit")
    assert supernorm.load_model("m").predict([0, 1]).equals(before)


def test_another_version_of_an_installed_package_only_warns(cli):
    pytest.importorskip("rdkit")
    train_with(cli, "ogbg-molesol", "+norm._target_=torch.nn.LayerNorm", "+norm._call_=torch")
    (record,), (arrays, header) = Store("results/local").runs, archive.read(Path("m"))
    header = header.replace(record.config["norm"]["custom"]["source"], "torch 1.10.0")
    Path("m").write_bytes(archive.packed(arrays, header))
    Path("new.csv").write_text("smiles\nCCO\n")
    code, said = cli("predict", "m", "new.csv", "--trust")
    assert (code, "was trained with torch 1.10.0" in said, "CCO," in said) == (0, True, True)


def test_another_version_of_a_package_that_a_layer_calls_only_warns(cli):
    pytest.importorskip("rdkit")
    write_layer("import networkx\n" + LAYER.replace("2 *", "len(networkx.path_graph(2)) *"))
    train_with(cli, "ogbg-molesol", "+norm._target_=edited.Gain")
    arrays, header = archive.read(Path("m"))
    Path("m").write_bytes(
        archive.packed(arrays, header.replace(f"networkx-{nx.__version__}", "networkx-1.0"))
    )
    Path("new.csv").write_text("smiles\nCCO\n")
    code, said = cli("predict", "m", "new.csv", "--trust")
    assert (code, "was trained with networkx-1.0" in said, "CCO," in said) == (0, True, True)
