import pytest
import torch

from supernorm.nn import networks
from supernorm.nn.kernels.rectified import Rectified
from supernorm.nn.kernels.relu_dropout import relu_dropout
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import noise, uneven_batch


@pytest.mark.parametrize("rows", [0, 1, 700])
@pytest.mark.parametrize(("width", "outputs"), [(128, 128), (192, 256), (128, 70), (100, 128)])
def test_it_is_the_dense_product_after_relu_and_dropout(rows, width, outputs, two_threads):
    inputs, weight = noise(rows, width).requires_grad_(), noise(outputs, width).requires_grad_()

    def results(function):
        torch.manual_seed(0)
        output = function().float()
        return output, *torch.autograd.grad(output, (inputs, weight), noise(rows, outputs))

    found = results(lambda: Rectified(inputs, 0.6).linear(weight))
    expected = results(lambda: relu_dropout(inputs, 0.6, True).double() @ weight.double().T)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


def test_nan_is_not_skipped(two_threads):
    inputs = torch.zeros(2, 128)
    inputs[1, 77] = torch.nan
    assert Rectified(inputs, 0.5).linear(noise(128, 128)).isnan().sum(1).tolist() == [0, 128]


@pytest.mark.parametrize("skip", ["none", "residual", "initial"])
def test_a_network_has_the_gradients_of_its_dense_twin(skip, monkeypatch, two_threads):
    graph, model = uneven_batch(), ModelSettings(name="gcn", layers=3, skip=skip)
    network = networks.GraphNetwork(model, NormSettings(name="none"), networks.Sizes(1, features=5))

    def gradients():
        torch.manual_seed(0)
        return torch.autograd.grad(network(graph, noise(graph.num_nodes(), 5)).sum(), network.parameters())

    found = gradients()
    monkeypatch.setattr(networks, "Rectified", lambda features, rate: relu_dropout(features, rate, True))
    torch.testing.assert_close(found, gradients(), atol=1e-4, rtol=1e-4)
