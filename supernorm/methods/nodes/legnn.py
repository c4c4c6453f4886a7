"""LEGNN's network (Yu et al., 2022): attention over a graph in which the classes are nodes too."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from supernorm.graph.batch import GraphBatch
from supernorm.graph.structure import Edges
from supernorm.nn.layer import Layer
from supernorm.nn.networks import Network
from supernorm.nn.norms import build_norm
from supernorm.nn.sizes import Sizes
from supernorm.settings import ModelSettings, RunSpec

NODE, LABEL = KINDS = "node", "label"
Hidden = dict[str, torch.Tensor]
Relation = tuple[str, str, str]


class Weights(nn.Module):
    """What one kind of node owns in a layer, as a source and as a target."""

    def __init__(self, model: ModelSettings) -> None:
        super().__init__()
        width, shape = model.width, (1, model.heads, model.width // model.heads)
        self.source, self.target, self.residual = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.source_attention, self.target_attention = (nn.Parameter(torch.empty(shape)) for _ in range(2))
        for weight in (self.source.weight, self.target.weight, self.source_attention, self.target_attention):
            nn.init.xavier_normal_(weight, gain=math.sqrt(2))
        nn.init.xavier_uniform_(self.residual.weight, gain=math.sqrt(2))


class Block(NamedTuple):
    """One layer's part of the graph. Of each kind's rows, the first `targets[kind]` get an output.

    A relation that has edges gives the rows of its sources, and its edges from those. The norm sees `nodes`.
    """

    targets: dict[str, int]
    relations: dict[Relation, tuple[torch.Tensor, Edges]]
    nodes: GraphBatch


class Attention(Layer):
    """The mean of the messages of the relations that have edges, plus W_res x → norm → ReLU → dropout."""

    def __init__(self, spec: RunSpec) -> None:
        super().__init__()
        self.settings = spec.model
        self.weights: Any = nn.ModuleDict({kind: Weights(spec.model) for kind in KINDS})
        self.norm = build_norm(spec.norm, spec.model.width)

    def _message(self, block: Block, relation: Relation, hidden: Hidden) -> torch.Tensor:
        """Σ_u α_uv s_u. Only the sources that this relation uses are projected, to save time and memory."""
        (head, _, tail), (used, edges) = relation, block.relations[relation]
        inputs = hidden[head].index_select(0, used), hidden[tail][: block.targets[tail]]
        sender, receiver, heads = self.weights[head], self.weights[tail], (self.settings.heads, -1)
        s, t = (
            linear(functional.dropout(rows, self.settings.input_dropout, self.training)).unflatten(1, heads)
            for linear, rows in zip((sender.source, receiver.target), inputs, strict=True)
        )
        ops = self.ops(s)
        weights = ops.attention(
            edges, (s * sender.source_attention).sum(2), (t * receiver.target_attention).sum(2)
        )
        return ops.sum_heads(edges, weights, s.flatten(1))

    def forward(self, block: Block, hidden: Hidden) -> Hidden:
        output = {}
        for kind, weights in self.weights.items():
            rows = weights.residual(hidden[kind][: block.targets[kind]])
            relations = [relation for relation in block.relations if relation[2] == kind]
            for relation in relations:
                rows = rows.add(self._message(block, relation, hidden), alpha=1 / len(relations))
            if kind == NODE and len(rows):
                rows = self.norm(block.nodes, rows)
            output[kind] = self.ops(rows).relu_dropout(rows, self.settings.dropout, self.training)
        return output


class LEGNN(Network):
    """A bias-free Linear per kind of node → layers → a linear classifier. A label's input is one-hot."""

    def __init__(self, spec: RunSpec, sizes: Sizes) -> None:
        super().__init__()
        self.node_input = nn.Linear(sizes.features, spec.model.width, bias=False)
        self.label_input = nn.Linear(sizes.outputs, spec.model.width, bias=False)
        self.layers = nn.ModuleList(Attention(spec) for _ in range(spec.model.layers))
        self.head = nn.Linear(spec.model.width, sizes.outputs)

    def inputs(self, features: torch.Tensor, classes: torch.Tensor) -> Hidden:
        return {NODE: self.node_input(features), LABEL: self.label_input.weight.T.index_select(0, classes)}

    def logits(self, blocks: Sequence[Block], hidden: Hidden) -> torch.Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            hidden = layer(block, hidden)
        return self.head(hidden[NODE])
