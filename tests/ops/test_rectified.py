import pytest
import torch
from torch.nn import functional

from supernorm.nn.networks import GraphNetwork
from supernorm.nn.sizes import Sizes
from supernorm.ops.fused import FusedOps, rectified
from supernorm.ops.fused.rectified import Rectified
from supernorm.settings import ModelSettings, NormSettings
from tests.graphs import assert_all_close, noise, plain_batch


@pytest.fixture
def kernel_calls(monkeypatch):
    """Without it, a test would pass just as well on the dense products that stand in for the kernel."""
    calls, kernel = [], rectified._forward
    monkeypatch.setattr(rectified, "HAS_AVX2", True)
    monkeypatch.setattr(rectified, "HAS_FAST_PRODUCTS", False)
    monkeypatch.setattr(rectified, "_forward", lambda *given: calls.append(1) or kernel(*given))
    return calls


@pytest.mark.parametrize("rows", [0, 1, 700])
@pytest.mark.parametrize(
    ("width", "outputs", "calls"), [(128, 128, 1), (192, 256, 1), (128, 70, 0), (100, 128, 0)]
)
def test_it_is_the_dense_product_after_relu_and_dropout(
    rows, width, outputs, calls, kernel_calls, two_threads
):
    inputs, weight = noise(rows, width).requires_grad_(), noise(outputs, width).requires_grad_()

    def results(function):
        torch.manual_seed(0)
        output = function().float()
        return output, *torch.autograd.grad(output, (inputs, weight), noise(rows, outputs))

    found = results(lambda: Rectified(inputs, 0.6).linear(weight))
    expected = results(lambda: FusedOps().relu_dropout(inputs, 0.6, True).double() @ weight.double().T)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
    assert len(kernel_calls) == calls


def test_it_has_the_dense_products_second_derivatives(kernel_calls, two_threads):
    given = [each.requires_grad_() for each in (noise(9, 128), noise(128, 128) / 8)]

    def results(function):
        torch.manual_seed(0)
        output = function(*given)
        first = torch.autograd.grad(output.sin().sum(), given, retain_graph=True)
        again = torch.autograd.grad(output.sin().sum(), given, create_graph=True)
        return [
            output,
            *first,
            *torch.autograd.grad(sum(g.square().sum() for g in again), given),
            torch.rand(1),
        ]

    found = results(lambda x, *layer: Rectified(x, 0.5).linear(*layer))
    expected = results(lambda x, *layer: functional.linear(FusedOps().relu_dropout(x, 0.5, True), *layer))
    assert_all_close(found, expected, 1e-4)
    assert kernel_calls


@pytest.mark.parametrize("rows", [0, 63, 64, 700])
@pytest.mark.parametrize("bias", [True, False])
def test_a_layer_after_relu_alone_is_the_dense_one(rows, bias, kernel_calls, two_threads):
    layer, inputs = torch.nn.Linear(128, 256, bias), noise(rows, 128).requires_grad_()
    given, state = [inputs, *layer.parameters()], torch.get_rng_state()

    def results(output):
        first = torch.autograd.grad(output.sin().sum(), given, retain_graph=True)
        again = torch.autograd.grad(output.sin().sum(), given, create_graph=True)
        return output, *first, *torch.autograd.grad(sum(g.square().mean() for g in again), given)

    found = results(FusedOps().relu_linear(inputs, layer))
    assert kernel_calls
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(found, results(layer(inputs.relu())), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("register", ["register_forward_hook", "register_full_backward_hook"])
def test_a_watched_layer_is_called(register, kernel_calls, two_threads):
    layer, seen = torch.nn.Linear(128, 128), []
    getattr(layer, register)(lambda *_: seen.append(1))
    FusedOps().relu_linear(noise(5, 128).requires_grad_() + 0, layer).sum().backward()
    assert seen
    assert not kernel_calls


def test_nan_is_not_skipped(kernel_calls, two_threads):
    inputs = torch.zeros(2, 128)
    inputs[1, 77] = torch.nan
    assert Rectified(inputs, 0.5).linear(noise(128, 128)).isnan().sum(1).tolist() == [0, 128]
    assert kernel_calls


@pytest.mark.parametrize(("skip", "calls"), [("none", 3), ("residual", 0), ("initial", 0)])
def test_a_network_has_the_gradients_of_its_dense_twin(skip, calls, kernel_calls, monkeypatch, two_threads):
    graph, model = plain_batch(), ModelSettings(name="gcn", layers=3, skip=skip)
    network = GraphNetwork(model, NormSettings(name="none"), Sizes(1, features=5))

    def gradients():
        torch.manual_seed(0)
        return torch.autograd.grad(network(graph, noise(graph.num_nodes, 5)).sum(), network.parameters())

    found = gradients()
    monkeypatch.setattr(rectified, "HAS_AVX2", False)
    torch.testing.assert_close(found, gradients(), atol=1e-4, rtol=1e-4)
    assert len(kernel_calls) == calls
