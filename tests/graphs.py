"""Graphs and tensors that many tests share."""

import json
from pathlib import Path

import dgl
import torch

GOLDEN = Path(__file__).parent / "golden"


def golden(name):
    return json.loads((GOLDEN / f"{name}.json").read_text())


def undirected(pairs, nodes, **options):
    source, target = [u for u, _ in pairs], [v for _, v in pairs]
    return dgl.graph((source + target, target + source), num_nodes=nodes, **options)


def golden_graph(name):
    case = golden("factors")[name]
    return undirected(case["undirected_edges"], case["num_nodes"])


def random_graph(nodes, edges, seed=0):
    """Directed, with repeats, self-loops and usually isolated nodes."""
    ends = torch.randint(max(nodes, 1), (2, edges), generator=torch.Generator().manual_seed(seed))
    return dgl.graph(tuple(ends), num_nodes=nodes)


def uneven_batch(sizes=(7, 1, 12, 3), seed=0):
    return dgl.batch(
        [random_graph(size, max(2 * size - 2, 0), seed + number) for number, size in enumerate(sizes)]
    )


def noise(*shape, seed=0, dtype=torch.float32):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64).to(dtype)


def unsettle(module, seed=1, size=0.4):
    """Moves every parameter off its initial value, where many terms vanish."""
    with torch.no_grad():
        for number, parameter in enumerate(module.parameters()):
            parameter += size * noise(parameter.numel(), seed=seed + number).view_as(parameter)
    return module


def value_and_gradients(function, features, parameters):
    """The output, then its gradients under a fixed random weighting."""
    features = features.clone().requires_grad_()
    output = function(features)
    weighting = noise(*output.shape, seed=99, dtype=output.dtype).to(output.device)
    inputs = [features, *parameters]
    gradients = torch.autograd.grad(output, inputs, weighting, allow_unused=True)
    return [
        output,
        *(torch.zeros_like(x) if g is None else g for x, g in zip(inputs, gradients, strict=True)),
    ]


def assert_all_close(found, expected, tolerance):
    """Each tensor within `tolerance` of the largest expected magnitude, or of 1."""
    for ours, theirs in zip(found, expected, strict=True):
        scale = max(1.0, float(theirs.detach().abs().max())) if theirs.numel() else 1.0
        torch.testing.assert_close(ours.double().cpu(), theirs.double().cpu(), rtol=0, atol=tolerance * scale)
