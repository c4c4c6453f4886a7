"""`compile=true`, on the CPU. All but one test leave out the slow last step, which generates the code."""

import itertools
import shutil

import pytest
import torch
from packaging.version import Version

from supernorm.runs.store import Store
from supernorm.settings.registry import CONVOLUTIONS, NORMS
from supernorm.training import compiling
from tests.specs import MODERN, MODERN_NODES, NO_DROPOUT, tiny, trainer_for

pytestmark = pytest.mark.skipif(
    Version(torch.__version__) < Version("2.13.0.dev"), reason="tested with torch 2.13"
)
SHORT = {"model__layers": 1, "trainer__epochs": 2, "trainer__lr": 1e-5, **NO_DROPOUT}


class Recorder:
    """A backend for `torch.compile` that keeps the graphs and runs them as they are."""

    def __init__(self):
        self.graphs = []

    def __call__(self, graph, inputs):
        self.graphs.append(graph)
        return graph


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


def assert_compiled_equals_eager(spec, recorder):
    eager, compiled = trainer_for(spec, backend="torch"), trainer_for(spec)
    compiled.compile(fullgraph=True, backend=recorder)
    for found, expected in zip(compiled.epochs(), eager.epochs(), strict=True):
        # Rounding decides a tie between two outputs, which moves a score by a whole step, but not a loss.
        ignored = {"valid"} if "valid_loss" in expected else set()
        for name in expected.keys() - ignored:
            assert found[name] == pytest.approx(expected[name], rel=1e-4), name


@pytest.mark.parametrize(
    "spec",
    [
        *(tiny("zinc", "gcn", norm, **SHORT) for norm in NORMS),
        *(tiny("imdb-binary", model, "none", **SHORT) for model in CONVOLUTIONS),
        tiny("ogbg-molhiv", model__edge_features=True, **SHORT),
        tiny("cora", trainer__fanout=2, trainer__batch_nodes=16, norm__node_norm=True, **SHORT),
        tiny("ogbl-ddi", **SHORT),
        tiny("pubmed", **SHORT | MODERN_NODES | {"model__feedforward": False}),
    ],
    ids=lambda spec: f"{spec.dataset.name}-{spec.model.name}-{spec.norm.name}",
)
def test_one_graph_for_training_and_one_for_evaluation_give_the_eager_results(spec):
    assert_compiled_equals_eager(spec, recorder := Recorder())
    assert len(recorder.graphs) == 2


@pytest.mark.parametrize(
    ("dataset", "model", "norm", "settings"),
    [
        ("zinc", "gcn", "supernorm", {}),
        ("ogbg-molhiv", "gat", "unitynorm", {"model__edge_features": True, "model__skip": "residual"}),
        ("imdb-binary", "gin", "none", {}),
        ("zinc", "gine", "batchnorm", MODERN | {"model__edge_features": True}),
        ("ogbl-ddi", "gcn", "batchnorm", {}),
    ],
)
def test_a_run_with_another_seed_and_depth_compiles_nothing(dataset, model, norm, settings):
    recorder, counts = Recorder(), []
    for seed, layers in enumerate((2, 5, 1)):
        spec = tiny(dataset, model, norm, seed, **SHORT | settings | {"model__layers": layers})
        assert_compiled_equals_eager(spec, recorder)
        counts.append(len(recorder.graphs))
    assert counts in (
        [2, 2, 2],
        [4, 4, 4],
    )  # featureless first blocks, bare last ones and feed-forward parts add 2


def test_a_sweep_over_many_pairs_keeps_them_all_compiled(monkeypatch):
    monkeypatch.setattr(compiling, "MOST_VARIANTS", 2)  # with `fullgraph`, reaching a limit is an error
    recorder, pairs = Recorder(), list(itertools.product(("gcn", "gin"), ("none", "batchnorm", "exprenorm")))
    with torch._dynamo.config.patch(cache_size_limit=2, accumulated_cache_size_limit=4):
        for seed, pair in itertools.product(range(2), pairs):
            assert_compiled_equals_eager(tiny("zinc", *pair, seed, **SHORT), recorder)
    assert len(recorder.graphs) == 2 * len(pairs)


def test_one_pair_may_have_more_variants_than_torch_allows():
    with torch._dynamo.config.patch(cache_size_limit=1):
        assert_compiled_equals_eager(tiny("zinc", "gcn", "none", **SHORT), Recorder())


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_from_the_command_line(cli, tmp_path):
    words = (
        "train",
        "dataset=zinc",
        "model=gcn",
        "trainer=generated",
        "trainer.batch_size=8",
    )
    calm = "model.dropout=0", "model.head_dropout=0", "trainer.lr=1e-5"
    torch._dynamo.utils.counters.clear()
    for options in (
        ("compile=true", "results=compiled", "model.layers=1"),
        ("backend=torch", "results=eager", "model.layers=1"),
        ("compile=true", "results=again", "model.layers=3", "seed=1"),
    ):
        code, said = cli(*words, *calm, *options)
        assert code == 0, said
    (compiled,), (eager,) = (Store(tmp_path / results).runs for results in ("compiled", "eager"))
    assert (compiled.environment["backend"], compiled.environment["compiled"]) == ("torch", True)
    assert not torch._dynamo.utils.counters["graph_break"]
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 2
    assert compiled.identity == eager.identity
    assert compiled.curves["valid_loss"] == pytest.approx(eager.curves["valid_loss"], rel=1e-3)


def test_another_backend_is_refused(cli):
    code, said = cli("train", "compile=true", "backend=fused")
    assert code == 2
    assert "compile=true runs on backend=torch" in said
