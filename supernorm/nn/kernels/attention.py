"""GAT's edge softmax and weighted sum as one autograd step, differentiable once."""

from typing import Any

import dgl
import numpy as np
import torch

from supernorm.compiled import kernel
from supernorm.factors.memo import per_graph
from supernorm.nn.kernels.dispatch import array, new_rows
from supernorm.nn.kernels.lanes import LANES, load, splat, store, sum_lanes
from supernorm.nn.kernels.sparse import group_by
from supernorm.nn.kernels.team import Team, share_kernel, team_for, threaded
from supernorm.nn.propagation import edge_ends

Array = np.ndarray
NEGATIVE_SLOPE = 0.2


@per_graph()
def _edge_lists(graph: dgl.DGLGraph) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
    """Incoming edges as (starts, sources); outgoing ones as (starts, targets, places among the incoming)."""
    source, target = (array(ends).astype(np.int32) for ends in edge_ends(graph))
    starts, order = group_by(target, graph.num_nodes())
    source, target = source[order], target[order]
    outgoing_starts, places = group_by(source, graph.num_nodes())
    return (starts, source), (outgoing_starts, target[places], places)


@share_kernel()
def _softmax(start: int, stop: int, starts: Array, sources: Array, scores: Array, weights: Array) -> None:
    """`scores` holds each node's score as a source in its first half, and as a target in its second."""
    heads = weights.shape[1]
    for node in range(start, stop):
        for head in range(heads):
            highest, total = np.float32(-np.inf), np.float32(0)
            for edge in range(starts[node], starts[node + 1]):
                logit = scores[sources[edge], head] + scores[node, heads + head]
                weights[edge, head] = logit = max(logit, np.float32(NEGATIVE_SLOPE) * logit)
                highest = max(highest, logit)
            for edge in range(starts[node], starts[node + 1]):
                weights[edge, head] = np.exp(weights[edge, head] - highest)
                total += weights[edge, head]
            for edge in range(starts[node], starts[node + 1]):
                weights[edge, head] /= total


@share_kernel()
def _gather(
    start: int,
    stop: int,
    starts: Array,
    others: Array,
    places: Array,
    weights: Array,
    own: Array,
    bias: Array,
    values: Array,
    output: Array,
) -> None:
    heads, width = weights.shape[1], values.shape[1]
    head_width = width // heads
    in_lanes = head_width - head_width % LANES
    for node in range(start, stop):
        for j in range(width):
            output[node, j] = bias[j] + own[node] * values[node, j]
        for edge in range(starts[node], starts[node + 1]):
            other, place = others[edge], places[edge]
            for head in range(heads):
                weight, at = weights[place, head], head * head_width
                for j in range(at, at + in_lanes, LANES):
                    store(output, node, j, load(output, node, j) + splat(weight) * load(values, other, j))
                for j in range(at + in_lanes, at + head_width):
                    output[node, j] += weight * values[other, j]


@share_kernel()
def _logit_gradients(
    start: int,
    stop: int,
    starts: Array,
    sources: Array,
    scores: Array,
    weights: Array,
    values: Array,
    gradient: Array,
    output: Array,
) -> None:
    heads = weights.shape[1]
    head_width = values.shape[1] // heads
    in_lanes = head_width - head_width % LANES
    for node in range(start, stop):
        for head in range(heads):
            expected, at = np.float32(0), head * head_width
            for edge in range(starts[node], starts[node + 1]):
                products = splat(0)
                for j in range(at, at + in_lanes, LANES):
                    products += load(gradient, node, j) * load(values, sources[edge], j)
                agreement = sum_lanes(products)
                for j in range(at + in_lanes, at + head_width):
                    agreement += gradient[node, j] * values[sources[edge], j]
                output[edge, head] = agreement
                expected += weights[edge, head] * agreement
            for edge in range(starts[node], starts[node + 1]):
                rising = scores[sources[edge], head] + scores[node, heads + head] > 0
                slope = np.float32(1) if rising else np.float32(NEGATIVE_SLOPE)
                output[edge, head] = weights[edge, head] * (output[edge, head] - expected) * slope


@kernel()
def _score_gradients(starts: Array, sources: Array, logit_gradients: Array) -> Array:
    heads = logit_gradients.shape[1]
    output = np.zeros((len(starts) - 1, 2 * heads), np.float32)
    for node in range(len(output)):
        for edge in range(starts[node], starts[node + 1]):
            for head in range(heads):
                output[sources[edge], head] += logit_gradients[edge, head]
                output[node, heads + head] += logit_gradients[edge, head]
    return output


_softmax_in_team, _gather_in_team = threaded(_softmax), threaded(_gather)
_logit_gradients_in_team = threaded(_logit_gradients)


@kernel()
def _forward(team: Team, nodes: int, softmax: tuple[Array, ...], gather: tuple[Array, ...]) -> None:
    _softmax_in_team(team, nodes, softmax)
    _gather_in_team(team, nodes, gather)


@kernel()
def _backward(team: Team, nodes: int, logits: tuple[Array, ...], gather: tuple[Array, ...]) -> None:
    _logit_gradients_in_team(team, nodes, logits)
    _gather_in_team(team, nodes, gather)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        lists: Any,
        values: torch.Tensor,
        scores: torch.Tensor,
        own: torch.Tensor,
        bias: torch.Tensor,
    ) -> torch.Tensor:
        incoming, edges = lists[0], len(lists[0][1])
        weights, output = np.empty((edges, scores.shape[1] // 2), np.float32), new_rows(*values.shape)
        gather = *incoming, np.arange(edges), weights, array(own), array(bias), array(values), output.numpy()
        _forward(team_for(values.numel()), len(values), (*incoming, array(scores), weights), gather)
        context.save_for_backward(values, scores, own)
        context.kept = lists, weights
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (incoming, outgoing), weights = context.kept
        values, scores, own, upstream = map(array, (*context.saved_tensors, gradient))
        logits, output = np.empty_like(weights), new_rows(*values.shape)
        gather = *outgoing, weights, own, np.zeros(values.shape[1], np.float32), upstream, output.numpy()
        _backward(
            team_for(values.size), len(values), (*incoming, scores, weights, values, upstream, logits), gather
        )
        return (
            None,
            output,
            torch.from_numpy(_score_gradients(incoming[0], incoming[1], logits)),
            None,
            gradient.sum(0),
        )


def fused_attention(
    graph: dgl.DGLGraph, values: torch.Tensor, scores: torch.Tensor, own: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """Σ_u α_uv · values_u + own_v · values_v + bias, with α from `scores` (N, 2 · heads)."""
    if len(values) != graph.num_nodes():
        raise ValueError(f"Expected {graph.num_nodes()} rows of features, got {len(values)}.")
    return _Attention.apply(_edge_lists(graph), values, scores, own, bias)
