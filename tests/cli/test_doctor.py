"""`doctor` must notice a device that is wrong in what training needs. The CPU's float32 stands in for it."""

import pytest
import torch

from supernorm import SuperNorm
from supernorm.nn.convolutions.gat import GAT
from supernorm.ops.torch import Ops


@pytest.fixture(autouse=True)
def on_the_backend_of_a_gpu(monkeypatch):
    monkeypatch.setattr("supernorm.nn.layer.serving", lambda *_: Ops())


def test_it_passes_where_nothing_is_wrong(cli):
    assert cli("doctor")[0] == 0


def test_it_takes_two_graphs(cli, monkeypatch):
    counts, forward = set(), SuperNorm.forward

    def counting(self, graph, features):
        counts.add(graph.graphs.count)
        return forward(self, graph, features)

    monkeypatch.setattr(SuperNorm, "forward", counting)
    cli("doctor")
    assert counts == {2}


def test_it_finds_a_wrong_gradient_of_a_gat(cli, monkeypatch):
    forward = GAT.forward

    def faulty(self, graph, features):
        output = forward(self, graph, features)
        if output.dtype == torch.float32:
            output.register_hook(lambda gradient: 1.1 * gradient)
        return output

    monkeypatch.setattr(GAT, "forward", faulty)
    code, said = cli("doctor")
    assert (code, "wrong gradient for the input on cpu" in said) == (2, True)


def test_it_names_an_operation_that_the_device_lacks(cli, monkeypatch):
    def lacking(self, graph, features):
        if features.dtype == torch.float32:
            raise NotImplementedError("The operator 'aten::_embedding_bag' is not implemented.\nMore.")
        return forward(self, graph, features)

    forward = GAT.forward
    monkeypatch.setattr(GAT, "forward", lacking)
    code, said = cli("doctor")
    assert (code, "fails on cpu (The operator 'aten::_embedding_bag' is not implemented.)" in said) == (
        2,
        True,
    )


def test_it_says_whether_triton_serves(cli, monkeypatch):
    assert "triton" not in cli("doctor")[1]
    monkeypatch.setattr("supernorm.training.trainers.triton_serves", lambda device: True)
    assert "triton for training on batches of graphs" in cli("doctor")[1]
