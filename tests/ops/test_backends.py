"""The three backends against each other, and how one is chosen."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from scripts.bench import operations
from scripts.simulated_device import Counter
from supernorm import SuperNorm
from supernorm.errors import InputError
from supernorm.nn.layer import use_backend
from supernorm.nn.networks import GraphNetwork
from supernorm.nn.sizes import Sizes
from supernorm.ops import backends, bags
from supernorm.ops.autocast import without_autocast
from supernorm.settings import ModelSettings, NormSettings
from supernorm.settings.registry import CONVOLUTIONS, NORMS
from tests.graphs import (
    BACKENDS,
    HAS_DGL,
    assert_all_close,
    dgl,
    needs_dgl,
    noise,
    plain_batch,
    unsettle,
    value_and_gradients,
)
from tests.specs import CPU, tiny, trainer_for

GRAPHS = {"batch": ([7, 1, 0, 12, 3], 2), "one graph": ([23], 2), "no edges": ([20, 3], 0)}
EACH_ONCE = [*(("gcn", norm) for norm in NORMS), *((model, "none") for model in CONVOLUTIONS)]


def network_of(model, norm, width=16, layers=2, **settings):
    settings = ModelSettings(
        name=model,
        layers=layers,
        width=width,
        heads=2,
        dropout=0,
        input_dropout=0,
        head_dropout=0,
        **settings,
    )
    sizes = Sizes(2, features=5, edge_vocabulary=(3,), clique_codes=3)
    return unsettle(GraphNetwork(settings, NormSettings(name=norm), sizes), size=0.1)


def outcome(network, graph, features):
    """A training step's output, gradients and buffers, then the same in evaluation."""
    results = []
    for training in (True, False):
        results += value_and_gradients(
            lambda h: network(graph, h), features, list(network.train(training).parameters())
        )
    return [*results, *network.buffers()]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("model", CONVOLUTIONS)
@pytest.mark.usefixtures("seeded_draws")
def test_every_pair_agrees_with_torch_in_float64(model, norm, backend):
    network = network_of(model, norm, edge_features=True)
    for sizes, edges in GRAPHS.values():
        graph, features = plain_batch(sizes, edges), noise(23, 5)
        found = outcome(use_backend(copy.deepcopy(network), backend), graph, features)
        expected = outcome(use_backend(copy.deepcopy(network), "torch").double(), graph, features.double())
        assert_all_close(found, expected, 5e-4)


@pytest.mark.parametrize(("model", "norm"), EACH_ONCE)
@pytest.mark.usefixtures("seeded_draws")
def test_torch_has_second_derivatives_and_works_under_torch_func(model, norm):
    network, graph = use_backend(network_of(model, norm, 4, 1), "torch").double().eval(), plain_batch([4, 3])
    features = noise(2, 7, 5, dtype=torch.float64)
    assert torch.autograd.gradgradcheck(
        lambda h: network(graph, h), features[0].clone().requires_grad_(), fast_mode=True
    )

    def loss(h):
        return network(graph, h).sin().sum()

    expected = [torch.autograd.grad(loss(h := each.clone().requires_grad_()), h)[0] for each in features]
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(loss))(features), torch.stack(expected))


@pytest.mark.parametrize(("model", "norm"), operations.MOST)
def test_torch_keeps_to_its_operations_per_block(model, norm):
    assert 10 < operations.per_block(model, norm) <= operations.MOST[model, norm]


@pytest.mark.parametrize(("model", "norm"), EACH_ONCE)
def test_torch_makes_nothing_of_edges_by_channels(model, norm):
    network, graph = use_backend(network_of(model, norm, 64), "torch"), plain_batch([100, 100], 30)
    with Counter() as counter:
        network(graph, noise(200, 5)).sum().backward()
    joined = 2 if norm == "granola" else 1  # its features and as many random ones
    assert counter.counts.largest / joined == 200 * 64 < len(graph.edges.source) * 4


@pytest.mark.parametrize(
    ("model", "used"), [("gcn", "u_mul_e_sum"), ("gin", "copy_u_sum"), ("gat", "edge_softmax")]
)
@pytest.mark.parametrize("dataset", ["zinc", "cora"])
def test_dgl_runs_on_dgls_operations_and_no_kernel(dataset, model, used, monkeypatch):
    called = set()

    def noting(name, function):
        return lambda *given: called.add(name) or function(*given)

    for name in (used, "segment_reduce"):
        monkeypatch.setattr(dgl.ops, name, noting(name, getattr(dgl.ops, name)))
    trainer = trainer_for(tiny(dataset, model), backend="dgl")

    def watch(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith(
            ("supernorm.ops.fused", "supernorm.ops.bags")
        ):
            called.add(frame.f_globals["__name__"])

    sys.setprofile(watch)
    try:
        next(trainer.epochs())
    finally:
        sys.setprofile(None)
    assert called == ({used, "segment_reduce"} if dataset == "zinc" else {used})


@needs_dgl
@pytest.mark.parametrize("model", ["gcn", "gat", "gin"])
def test_dgl_reads_no_value_back(model):
    network, graph = use_backend(network_of(model, "supernorm"), "dgl"), plain_batch()
    with Counter() as counter:
        network(graph, noise(23, 5)).sum().backward()
    assert "_local_scalar_dense" not in counter.counts.operations


@pytest.mark.parametrize("sizes", [[23], [20, 3]])
def test_layer_norm_never_has_a_weight_without_a_bias(sizes):
    """Its backward pass has crashed on CUDA."""
    network, affines = use_backend(network_of("gcn", "unitynorm"), "torch"), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, arguments=(), keywords=None):
            if function is torch.ops.aten.native_layer_norm.default:
                affines.append([vector is not None for vector in arguments[2:4]])
            return function(*arguments, **(keywords or {}))

    with Watch():
        network(plain_batch(sizes), noise(23, 5))
    assert affines == [[True, True]] * 2


def test_the_gradient_of_attention_is_taken_in_slices(monkeypatch):
    edges, weighting = plain_batch().edges, noise(23, 2, 3)
    weights, values = noise(len(edges.source), 2).requires_grad_(), noise(23, 2, 3, seed=1)
    output = backends.choose("torch", CPU).sum_heads(edges, weights, values.flatten(1))
    monkeypatch.setattr(bags, "_MOST_DOTS", 7, raising=False)
    with Counter() as counter:
        (found,) = torch.autograd.grad(output, weights, weighting.flatten(1))
    torch.testing.assert_close(found, (weighting[edges.target] * values[edges.source]).sum(2))
    assert counter.counts.operations["_embedding_bag_per_sample_weights_backward"] == -(-found.numel() // 7)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="needs autocast on all these devices")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["cpu", "cuda", "mps", "xpu", "mtia", "maia"])
def test_autocast_is_suspended_on_every_kind_of_device(kind):
    torch.set_autocast_enabled(kind, True)
    try:
        with without_autocast(torch.device("meta")), without_autocast(torch.device(kind)):
            assert not torch.is_autocast_enabled(kind)
        assert torch.is_autocast_enabled(kind)
    finally:
        torch.set_autocast_enabled(kind, False)


def test_a_dgl_that_does_not_import_leaves_cuda_to_torch(tmp_path, monkeypatch):
    (tmp_path / "dgl.py").write_text("raise OSError('libcudart is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("dgl", "supernorm.ops.dgl"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    choose, cuda = backends.choose.__wrapped__, torch.device("cuda", 0)
    assert choose("auto", cuda).name == "torch"
    with pytest.raises(InputError, match=r"libcudart is missing.*docs/install\.md"):
        choose("dgl", cuda)


def test_what_auto_takes():
    cases = (CPU, torch.float32), (CPU, torch.float64), (torch.device("mps"), torch.float32)
    assert [backends.choose("auto", *case).name for case in cases] == ["fused", "torch", "torch"]


@pytest.mark.parametrize("dgl_has_cuda", [False, pytest.param(True, marks=needs_dgl)])
def test_on_cuda_auto_takes_dgl_only_if_that_can(dgl_has_cuda, monkeypatch):
    def to(graph, device):
        if not dgl_has_cuda:
            raise dgl.DGLError("Device API cuda is not enabled")
        return graph

    if HAS_DGL:
        monkeypatch.setattr(dgl.DGLGraph, "to", to)
    choose, cuda = backends.choose.__wrapped__, torch.device("cuda", 0)
    assert choose("auto", cuda).name == ("dgl" if dgl_has_cuda else "torch")
    if not dgl_has_cuda:
        with pytest.raises(InputError, match=r"backend=dgl.*docs/install\.md"):
            choose("dgl", cuda)


def python(code, **variables):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables
    )


@pytest.mark.parametrize(
    ("first", "variables"),
    [("sys.modules['numba'] = None", {}), ("", {"NUMBA_DISABLE_JIT": "1"})],
    ids=["import", "compile"],
)
def test_without_the_kernels_the_layer_warns_once_and_goes_on(first, variables):
    code = f"""
import sys, warnings
{first}
warnings.simplefilter("always", RuntimeWarning)
from supernorm import SuperNorm
from tests.graphs import noise, plain_batch, unsettle
for _ in range(2):
    print(float(unsettle(SuperNorm(4, calibration_std=0))(plain_batch(), noise(23, 4)).detach().sin().sum()))
"""
    result = python(code, **variables)
    expected = unsettle(SuperNorm(4, calibration_std=0))(plain_batch(), noise(23, 4)).detach().sin().sum()
    assert list(map(float, result.stdout.split())) == pytest.approx([float(expected)] * 2, abs=1e-3), (
        result.stderr
    )
    assert result.stderr.count("Warning:") == result.stderr.count("kernels cannot load") == 1


def test_without_dgl_only_what_needs_it_asks_for_it(tmp_path):
    (tmp_path / "graphs.bin").write_bytes((0xDD2E4FF046B4A13F).to_bytes(8, "little"))
    code = f"""
import sys
sys.modules["dgl"] = None
from supernorm import *
from supernorm.cli.main import main
for words in ("model=gat", "backend=dgl", "dataset=dgl dataset.path={tmp_path}/graphs.bin"):
    trainer = "quick" if "path" in words else "generated"
    print("code", main(["train", "trainer=" + trainer, "results={tmp_path}", *words.split()]))
subgraph_factors([])
"""
    result = python(code)
    assert [line for line in result.stdout.splitlines() if line.startswith("code")] == [
        "code 0",
        "code 2",
        "code 2",
    ]
    assert result.stderr.count("needs DGL, which is not installed") == 3
