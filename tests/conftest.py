import os
from pathlib import Path

import pytest

os.environ["SUPERNORM_OFFLINE"] = "1"
os.environ.setdefault("DGLBACKEND", "pytorch")
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache."""
    os.environ["SUPERNORM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """`real_data("cora")` is that folder of SUPERNORM_DATA; the test is skipped without it."""
    root = os.environ.get("SUPERNORM_DATA")

    def folder(name):
        if not root or not (Path(root) / name).is_dir():
            pytest.skip(f"needs the folder {name} under SUPERNORM_DATA")
        return Path(root) / name

    return folder


@pytest.fixture
def two_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
