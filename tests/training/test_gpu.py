"""`make test-gpu`: the CPU against CUDA."""

import copy
import typing

import pytest
import torch

from supernorm import subgraph_factors
from supernorm.nn.norms import build_norm
from supernorm.settings import NormSettings
from supernorm.training import checkpoint
from tests.graphs import assert_all_close, noise, uneven_batch, unsettle, value_and_gradients
from tests.specs import CPU, tiny, trainer_for

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU: make test-gpu"),
]
CUDA = torch.device("cuda", 0)


def test_factors_arrive_on_the_graphs_device():
    found = subgraph_factors(uneven_batch().to(CUDA))
    assert found.device == CUDA
    assert torch.equal(found.cpu(), subgraph_factors(uneven_batch()))


@pytest.mark.parametrize("name", typing.get_args(NormSettings.model_fields["name"].annotation))
def test_norms_agree(name):
    norm, results = unsettle(build_norm(NormSettings(name=name), 32), size=0.1), []
    for device in (CUDA, CPU):
        twin, graph = copy.deepcopy(norm).to(device), uneven_batch().to(device)
        found = value_and_gradients(
            lambda h, t=twin, g=graph: t(g, h), noise(23, 32).to(device), list(twin.parameters())
        )
        results.append([*found, *twin.buffers()])
    assert_all_close(*results, 1e-4)


@pytest.mark.parametrize(
    "dataset", ["ogbg-moltoxcast", "imdb-binary", "cora", "ogbn-proteins", "ogbl-collab"]
)
@pytest.mark.parametrize("model", ["gcn", "gat", "gin", "graphsage", "mlp", "gsn", "graphsnn"])
def test_an_epoch_agrees(dataset, model):
    no_dropout = dict.fromkeys(("model__dropout", "model__input_dropout", "model__head_dropout"), 0)
    spec = tiny(dataset, model, trainer__lr=1e-5, **no_dropout)
    found, expected = (next(trainer_for(spec, device).epochs()) for device in (CUDA, CPU))
    assert found["batch_loss"] == pytest.approx(expected["batch_loss"], rel=2e-3)
    assert found["valid_loss"] == pytest.approx(expected["valid_loss"], rel=2e-3)


def test_a_checkpoint_resumes_on_the_gpu(tmp_path):
    first, second = trainer_for(tiny(), CUDA), trainer_for(tiny(), CUDA)
    next(epochs := first.epochs())
    checkpoint.save(first.state, tmp_path / "state")
    checkpoint.restore(second.state, tmp_path / "state")
    assert next(second.epochs()) == pytest.approx(next(epochs), rel=1e-3)
