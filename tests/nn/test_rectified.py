import pytest
import torch

from supernorm.nn import networks
from supernorm.nn.kernels.rectified import Rectified
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import noise, uneven_batch


def value_and_gradients(linear, rows, width, outputs, dtype):
    inputs, weight = (noise(*shape).to(dtype).requires_grad_() for shape in ((rows, width), (outputs, width)))
    output = linear((inputs - 0.7).relu(), weight)
    return [each.float() for each in (output, *torch.autograd.grad(output.sin().sum(), (inputs, weight)))]


@pytest.mark.parametrize("rows", [0, 1, 700])
@pytest.mark.parametrize(("width", "outputs"), [(128, 128), (192, 256), (128, 70), (100, 128)])
def test_it_is_the_dense_product_behind_a_relu(rows, width, outputs, two_threads):
    found = value_and_gradients(lambda x, w: Rectified(x).linear(w), rows, width, outputs, torch.float32)
    expected = value_and_gradients(lambda x, w: x @ w.T, rows, width, outputs, torch.float64)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


def test_nan_is_not_skipped():
    inputs = torch.zeros(2, 128)
    inputs[1, 77] = torch.nan
    assert Rectified(inputs).linear(noise(128, 128)).isnan().sum(1).tolist() == [0, 128]


@pytest.mark.parametrize("skip", ["none", "residual", "initial"])
def test_a_network_has_the_gradients_of_its_dense_twin(skip, monkeypatch, two_threads):
    graph, model = uneven_batch(), ModelSettings(name="gcn", layers=3, skip=skip)
    network = networks.GraphNetwork(model, NormSettings(name="none"), networks.Sizes(1, features=5))

    def gradients():
        torch.manual_seed(0)
        return torch.autograd.grad(network(graph, noise(graph.num_nodes(), 5)).sum(), network.parameters())

    found = gradients()
    monkeypatch.setattr(networks, "Rectified", lambda values: values)
    torch.testing.assert_close(found, gradients(), atol=1e-4, rtol=1e-4)
