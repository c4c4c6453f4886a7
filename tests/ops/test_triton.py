"""The Triton kernels against `torch` in float64: interpreted in `make test`, compiled in `make test-gpu`."""

import copy
import dataclasses
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from supernorm.errors import InputError
from supernorm.nn.convolutions.gat import GAT
from supernorm.nn.convolutions.gcn import GCN
from supernorm.nn.convolutions.gin import GIN
from supernorm.nn.layer import use_backend
from supernorm.nn.norms import build_norm
from supernorm.nn.norms.batchnorm import BatchNorm
from supernorm.nn.norms.supernorm import SuperNorm
from supernorm.ops.backends import choose
from supernorm.settings import NormSettings
from tests.graphs import assert_all_close, noise, plain_batch, unsettle, value_and_gradients

SIZES = [7, 1, 0, 40, 3]
NODES, WIDTH = sum(SIZES), 36
NORMS = {
    **{name: {"name": name} for name in ("batchnorm", "exprenorm", "graphnorm", "unitynorm", "supernorm")},
    "calibration only": {"name": "supernorm", "enhancement": False},
    "enhancement only": {"name": "supernorm", "calibration": False},
}
ROWS = {
    "ordinary": lambda: noise(NODES, WIDTH),
    "far from 0": lambda: 100 + noise(NODES, WIDTH),
    "equal": lambda: (3 * noise(1, WIDTH)).repeat(NODES, 1),
}


def twins(layer, device):
    layer = unsettle(layer, size=0.1)
    return use_backend(copy.deepcopy(layer), "triton").to(device), use_backend(layer.double(), "torch")


def outcome(layer, graph, features, rows=None):
    found = value_and_gradients(lambda h: layer(graph, h)[:rows], features, list(layer.parameters()))
    return [*found, *layer.buffers()]


def runs_a_kernel(step):
    if hasattr(step, "_forward_cls") and step._forward_cls.__module__.startswith("supernorm.ops.triton"):
        return True
    return any(runs_a_kernel(earlier) for earlier, _ in step.next_functions if earlier)


def assert_agrees(layer, graph, features, device, modes=(True, False)):
    ours, exact = twins(layer, device)
    for training in modes:
        found = outcome(ours.train(training), graph.to(device), features.to(device))
        assert_all_close(found, outcome(exact.train(training), graph, features.double()), 2e-4)
    assert runs_a_kernel(found[0].grad_fn)


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("name", NORMS)
def test_norms_values_gradients_and_running_statistics(name, rows, triton_device):
    norm = build_norm(NormSettings(**NORMS[name]), WIDTH)
    assert_agrees(norm, plain_batch(SIZES), ROWS[rows](), triton_device)


def test_more_graphs_than_are_merged_at_once(triton_device, monkeypatch):
    from supernorm.ops.triton import by_batch

    if triton_device.type == "cpu":  # interpreting is slow
        monkeypatch.setattr(by_batch, "_MERGED_GRAPHS", by_batch.tl.constexpr(4))
    norm, graphs = build_norm(NormSettings(name="batchnorm"), 2), by_batch._MERGED_GRAPHS.value + 2
    assert_agrees(norm, plain_batch([2] * graphs), noise(2 * graphs, 2), triton_device, modes=[True])


@pytest.mark.parametrize("name", NORMS)
def test_padding_changes_nothing_for_the_real_graphs(name, triton_device):
    padded = plain_batch([*SIZES, 4, 5])
    padded = dataclasses.replace(padded, graphs=dataclasses.replace(padded.graphs, padding=2))
    features = torch.cat([noise(NODES, WIDTH), 50 + noise(9, WIDTH)])
    ours, exact = twins(build_norm(NormSettings(**NORMS[name]), WIDTH), triton_device)
    output, gradient, *others = outcome(ours, padded.to(triton_device), features.to(triton_device), NODES)
    expected = outcome(exact, plain_batch(SIZES), features[:NODES].double())
    assert_all_close([output, gradient[:NODES], *others], expected, 2e-4)
    assert not gradient[NODES:].any()


@pytest.mark.parametrize(
    "norm",
    [BatchNorm(WIDTH, affine=False), BatchNorm(WIDTH, momentum=None), SuperNorm(WIDTH, affine=False)],
    ids=["batchnorm without weights", "batchnorm without momentum", "supernorm without weights"],
)
def test_a_norm_that_would_count_the_fillers_refuses_them(norm, triton_device):
    norm, batch = use_backend(norm, "triton").to(triton_device), plain_batch(SIZES).to(triton_device)
    features = noise(NODES, WIDTH).to(triton_device)
    assert norm(batch, features).isfinite().all()
    with pytest.raises(InputError, match="padded batch"):
        norm(dataclasses.replace(batch, graphs=dataclasses.replace(batch.graphs, padding=1)), features)


@pytest.mark.parametrize(
    "build",
    [
        lambda: GCN(WIDTH, 20),
        lambda: GIN(WIDTH, 20),
        lambda: GAT(WIDTH, 15, heads=3),
        lambda: GAT(WIDTH, 128, self_term=False),
        lambda: GAT(WIDTH, 4, heads=1),
    ],
    ids=["gcn", "gin", "gat", "wide gat", "gat of one head"],
)
@pytest.mark.parametrize("edges_per_node", [0, 2])
def test_convolutions(build, edges_per_node, triton_device):
    assert_agrees(
        build(), plain_batch(SIZES, edges_per_node), noise(NODES, WIDTH), triton_device, modes=[True]
    )


def test_attention_takes_scores_that_would_overflow_a_plain_softmax(triton_device):
    ours, exact = twins(GAT(WIDTH, 8, heads=2), triton_device)
    graph, features = plain_batch(SIZES), 200 * noise(NODES, WIDTH)
    found = outcome(ours, graph.to(triton_device), features.to(triton_device))
    assert_all_close(found[:2], outcome(exact, graph, features.double())[:2], 2e-3)
    assert all(gradient.isfinite().all() for gradient in found[2:])


def test_dropout_keeps_each_value_at_its_rate_and_independently(triton_device):
    ops, rate = choose("triton", triton_device), 0.3
    values = noise(1030, 63).to(triton_device).requires_grad_()
    output, again = (ops.relu_dropout(values, rate, True) for _ in range(2))
    expected = torch.where(output > 0, values.relu() / (1 - rate), 0)
    gradient = noise(1030, 63).flip(0).to(triton_device)
    found, wanted = ([each, *torch.autograd.grad(each, values, gradient)] for each in (output, expected))
    assert_all_close(found, wanted, 1e-6)
    assert int(((output > 0) & (again > 0)).sum()) / int((values > 0).sum()) == pytest.approx(0.49, abs=0.015)

    kept = (ops.relu_dropout(torch.ones_like(values), rate, True) > 0).flatten().cpu().float()
    assert kept.mean() == pytest.approx(0.7, abs=0.01)
    for distance in (1, 63, 512, 1024, 1536, 2048):
        assert (kept[distance:] * kept[:-distance]).mean() == pytest.approx(0.49, abs=0.015)


def test_totals_of_more_parts_than_are_read_at_once(triton_device):
    from supernorm.ops.triton.totals import total_of

    parts = noise(1100, 18).view(1100, 2, 9)
    assert_all_close([total_of(parts.to(triton_device))], [parts.double().sum(0)], 1e-5)


def test_a_nan_is_not_hidden(triton_device):
    features = noise(NODES, WIDTH)
    features[0, 0] = torch.nan
    assert choose("triton", triton_device).relu_dropout(features.to(triton_device), 0.9, True)[0, 0].isnan()
    for name in ("batchnorm", "graphnorm", "unitynorm"):
        norm = use_backend(build_norm(NormSettings(name=name), WIDTH), "triton").to(triton_device)
        assert norm(plain_batch(SIZES).to(triton_device), features.to(triton_device))[1, 0].isnan()


def test_another_dtype_or_device_is_refused():
    for place in ((torch.device("cpu"), torch.float64), (torch.device("meta"), torch.float32)):
        with pytest.raises(InputError, match="needs float32 on a CUDA GPU"):
            choose("triton", *place)


def test_a_plan_refuses_it_on_a_cpu(cli, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    choose.cache_clear()
    code, said = cli("reproduce", "zinc-control", "backend=triton", "--dry", "--generated", "--device", "cpu")
    assert code
    assert "on a CUDA GPU" in said


def test_the_installed_triton_compiles_every_kernel_for_an_h100(triton_device):
    """The interpreter accepts code that the compiler refuses."""
    root = Path(__file__).parents[2]
    launched = {
        f"supernorm.ops.triton.{path.stem}.{name}"
        for path in (root / "supernorm/ops/triton").glob("*.py")
        for name in re.findall(r"^ +(_\w+)\[", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    command = [sys.executable, "-m", "tests.ops.compile_triton"]
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == launched
