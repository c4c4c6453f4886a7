import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

os.environ["SUPERNORM_OFFLINE"] = "1"
os.environ.setdefault("DGLBACKEND", "pytorch")
DEVICE = os.environ.get("SUPERNORM_TEST_DEVICE", "")  # for the tests marked `gpu`; `sim` is the simulated one
if DEVICE in ("", "sim"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["TRITON_INTERPRET"] = "1"  # the backend `triton` then runs on the CPU
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    os.environ["SUPERNORM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded():
    """Layers draw their initial values from torch's global generator."""
    import torch

    torch.default_generator.manual_seed(0)


@pytest.fixture
def seeded_draws(monkeypatch):
    """GRANOLA's random features come from one seed, and so are the same in every call, dtype and device."""
    import torch

    def draw(like):
        return torch.tensor(np.random.default_rng(0).normal(size=like.shape), dtype=like.dtype).to(
            like.device
        )

    monkeypatch.setattr("supernorm.nn.norms.granola.random_features", draw)


@pytest.fixture(autouse=True)
def forgotten_modules(tmp_path_factory):
    """A module that one test wrote must not stand in for another test's of the same name."""
    before, path = set(sys.modules), list(sys.path)
    yield
    sys.path[:] = path
    for name in set(sys.modules) - before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(
            str(tmp_path_factory.getbasetemp() / "test_")
        ):
            del sys.modules[name]


@pytest.fixture(scope="session")
def real_data():
    """`real_data("cora")` is that folder of SUPERNORM_DATA; the test is skipped without it."""
    root = os.environ.get("SUPERNORM_DATA")

    def folder(name):
        if not root or not (Path(root) / name).is_dir():
            pytest.skip(f"needs the folder {name} under SUPERNORM_DATA")
        return Path(root) / name

    return folder


def pytest_collection_finish():
    """Spares the garbage collector its walks through all that the test modules imported."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_configure():
    if DEVICE == "sim":  # once torch has run a backward pass, it is too late
        from scripts import simulated_device

        if simulated_device.IS_SUPPORTED:
            simulated_device.install()


@pytest.fixture(scope="session")
def device():
    import torch

    from supernorm.training.machine import resolve_device

    if not DEVICE or (DEVICE == "sim" and not hasattr(torch, "sim")):
        pytest.skip("needs make test-gpu, or torch 2.13 for the simulated device")
    return resolve_device(DEVICE)


@pytest.fixture(scope="session")
def triton_device():
    """The GPU under `make test-gpu`, and otherwise the CPU, where Triton interprets its kernels."""
    import torch

    from supernorm.training.machine import resolve_device

    pytest.importorskip("triton", "3.6")
    if DEVICE.startswith("cuda"):
        return resolve_device(DEVICE)
    if DEVICE:
        pytest.skip("Triton runs on CUDA alone")
    return torch.device("cpu")


@pytest.fixture
def two_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def messages(capsys):
    """`messages()` gives what the package has logged since the last call."""
    from supernorm.console import show_messages

    show_messages()
    return lambda: capsys.readouterr().err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and returns its exit code and all that it printed."""
    from supernorm.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.unraisablehook", sys.unraisablehook)  # the command line sets its own

    def run(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as exit:
            code = exit.code
        return code, "".join(capsys.readouterr())

    return run
