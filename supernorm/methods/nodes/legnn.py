"""LEGNN's network (Yu et al., 2022): attention over a graph in which the classes are nodes too."""

import math
from collections.abc import Sequence

import dgl
import torch
from torch import nn
from torch.nn import functional

from supernorm.nn.kernels.relu_dropout import relu_dropout
from supernorm.nn.networks import Network, Sizes
from supernorm.nn.norms import build_norm
from supernorm.nn.propagation import sum_neighbours
from supernorm.settings import ModelSettings, RunSpec

NODE, LABEL = KINDS = "node", "label"
Hidden = dict[str, torch.Tensor]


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


class Layer(nn.Module):
    """The mean of the messages of the relations that have edges, plus W_res x → norm → ReLU → dropout."""

    def __init__(self, spec: RunSpec, backend: str) -> None:
        super().__init__()
        self.settings = spec.model
        self.weights = nn.ModuleDict({kind: Weights(spec.model) for kind in KINDS})
        self.norm = build_norm(spec.norm, spec.model.width, backend)

    def _message(self, block: dgl.DGLGraph, relation: tuple[str, str, str], hidden: Hidden) -> torch.Tensor:
        """Σ_u α_uv s_u. Only the sources that this relation uses are projected, to save time and memory."""
        head, _, tail = relation
        sources, targets = block.edges(etype=relation)
        used, sources = sources.unique(return_inverse=True)
        edges = dgl.create_block((sources, targets), len(used), block.num_dst_nodes(tail))
        inputs = hidden[head].index_select(0, used), hidden[tail][: edges.num_dst_nodes()]
        sender, receiver, heads = self.weights[head], self.weights[tail], (self.settings.heads, -1)
        assert isinstance(sender, Weights)
        assert isinstance(receiver, Weights)
        s, t = (
            linear(functional.dropout(rows, self.settings.input_dropout, self.training)).unflatten(1, heads)
            for linear, rows in zip((sender.source, receiver.target), inputs, strict=True)
        )
        logits = dgl.ops.u_add_v(
            edges, (s * sender.source_attention).sum(2), (t * receiver.target_attention).sum(2)
        )
        attention = dgl.ops.edge_softmax(edges, functional.leaky_relu(logits, 0.2))
        return sum_neighbours(edges, s, attention).flatten(1)

    def forward(self, block: dgl.DGLGraph, norm_graph: dgl.DGLGraph, hidden: Hidden) -> Hidden:
        output = {}
        for kind, weights in self.weights.items():
            assert isinstance(weights, Weights)
            rows = weights.residual(hidden[kind][: block.num_dst_nodes(kind)])
            relations = [r for r in block.canonical_etypes if r[2] == kind and block.num_edges(r)]
            for relation in relations:
                rows = rows.add(self._message(block, relation, hidden), alpha=1 / len(relations))
            if kind == NODE and len(rows):
                rows = self.norm(norm_graph, rows)
            output[kind] = relu_dropout(rows, self.settings.dropout, self.training)
        return output


class LEGNN(Network):
    """A bias-free Linear per kind of node → layers → a linear classifier. A label's input is one-hot."""

    def __init__(self, spec: RunSpec, sizes: Sizes, backend: str = "auto") -> None:
        super().__init__()
        self.node_input = nn.Linear(sizes.features, spec.model.width, bias=False)
        self.label_input = nn.Linear(sizes.outputs, spec.model.width, bias=False)
        self.layers = nn.ModuleList(Layer(spec, backend) for _ in range(spec.model.layers))
        self.head = nn.Linear(spec.model.width, sizes.outputs)

    def inputs(self, features: torch.Tensor, classes: torch.Tensor) -> Hidden:
        return {NODE: self.node_input(features), LABEL: self.label_input.weight.T.index_select(0, classes)}

    def logits(self, steps: Sequence[tuple[dgl.DGLGraph, dgl.DGLGraph]], hidden: Hidden) -> torch.Tensor:
        """`steps` holds each layer's block, and the graph that its norm sees."""
        for layer, step in zip(self.layers, steps, strict=True):
            hidden = layer(*step, hidden)
        return self.head(hidden[NODE])
