"""The paper's three networks: an input stage, a stack of blocks, and a head for graphs, nodes or links."""

from dataclasses import dataclass

import dgl
import torch
from torch import nn

from supernorm.factors.segments import segments
from supernorm.nn import convolutions
from supernorm.nn.convolutions.base import Features
from supernorm.nn.encoders import CategoryEncoder, EdgeTerm
from supernorm.nn.kernels.rectified import Rectified
from supernorm.nn.kernels.relu_dropout import relu_dropout
from supernorm.nn.norms import NoNorm, build_norm
from supernorm.nn.propagation import edge_ends
from supernorm.settings import ModelSettings, NormSettings

EDGE_CATEGORIES = "categories"


@dataclass(frozen=True)
class Sizes:
    """What a network must know of its data. `features` is 0 where nodes have none."""

    outputs: int
    features: int = 0
    nodes: int = 0
    node_vocabulary: tuple[int, ...] = ()
    edge_vocabulary: tuple[int, ...] = ()
    clique_codes: int = 0


def _convolution(
    model: ModelSettings,
    inputs: int,
    inner_norm: nn.Module,
    backend: str,
    codes: int = 0,
    weighted: bool = True,
) -> nn.Module:
    match model.name:
        case "gcn":
            return convolutions.GCN(inputs, model.width, model.self_term, backend)
        case "graphsage":
            return convolutions.GraphSage(inputs, model.width, model.self_term, weighted, backend)
        case "gat":
            return convolutions.GAT(inputs, model.width, model.heads, model.self_term, backend)
        case "mlp":
            return convolutions.MLP(inputs, model.width, inner_norm)
        case "graphsnn":
            return convolutions.GraphSNN(inputs, model.width, backend)
        case "gsn" if codes:
            return convolutions.GSN(inputs, model.width, codes, backend)
    return convolutions.GIN(inputs, model.width, backend)


class Blocks(nn.Module):
    """`layers` times convolution → norm → ReLU → dropout → skip.

    A `residual` skip adds block k - 2's output to every even block k's. An `initial` skip averages
    every later block's output with the first one's. With `bare_end` the last block stops at its norm.
    """

    def __init__(
        self, model: ModelSettings, norm: NormSettings, sizes: Sizes, backend: str, bare_end: bool = False
    ) -> None:
        super().__init__()
        self.settings = model
        self.bare_end = bare_end
        self.backend = backend
        self.convolutions, self.norms, self.edge_terms = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for layer in range(model.layers):
            inner_norm = build_norm(norm, model.width, backend) if model.name == "mlp" else NoNorm()
            codes = sizes.clique_codes if layer == 0 else 0
            self.convolutions.append(_convolution(model, model.width, inner_norm, backend, codes))
            self.norms.append(build_norm(norm, model.width, backend))
            if model.edge_features:
                self.edge_terms.append(
                    EdgeTerm(model.width, isinstance(self.convolutions[-1], convolutions.GIN))
                )
        self.edge_encoder = (
            CategoryEncoder(sizes.edge_vocabulary, model.width) if model.edge_features else None
        )

    def _incoming_edges(self, graph: dgl.DGLGraph) -> torch.Tensor | None:
        if self.edge_encoder is None:
            return None
        edges = self.edge_encoder(graph.edata[EDGE_CATEGORIES])
        edges = relu_dropout(edges, self.settings.input_dropout, self.training)
        return edges.new_zeros(graph.num_nodes(), edges.shape[1]).index_add_(0, edge_ends(graph)[1], edges)

    def activated(self, hidden: torch.Tensor, rate: float, number: int = 0) -> torch.Tensor | Rectified:
        """ReLU and dropout after block `number`. They are left to the next convolution if it alone reads them."""
        alone = number < len(self.norms) and self.settings.skip == "none"
        if alone and self.training and self.backend != "dgl":
            return Rectified(hidden, rate)
        return relu_dropout(hidden, rate, self.training)

    def forward(self, graph: dgl.DGLGraph, inputs: torch.Tensor | Rectified) -> torch.Tensor:
        edges, skip = self._incoming_edges(graph), self.settings.skip
        anchor = inputs
        for number, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True), 1):
            hidden = convolution(graph, inputs)
            if edges is not None:
                hidden = hidden + self.edge_terms[number - 1](graph, edges)
            hidden = norm(graph, hidden)
            if not (self.bare_end and number == len(self.norms)):
                hidden = self.activated(hidden, self.settings.dropout, number)
            if skip == "residual" and number % 2 == 0:
                anchor = hidden = hidden + anchor
            elif skip == "initial" and number == 1:
                anchor = hidden
            elif skip == "initial":
                hidden = (hidden + anchor) / 2
            inputs = hidden
        assert isinstance(inputs, torch.Tensor)  # nothing is left to a convolution after the last
        return inputs


class Network(nn.Module):
    """`embed(graph, features)` gives the head's input, and `head` turns that into logits or values."""

    blocks: Blocks
    head: nn.Module

    def embed(self, graph: dgl.DGLGraph, features: Features | None) -> torch.Tensor:
        raise NotImplementedError

    def forward(self, graph: dgl.DGLGraph, features: Features | None) -> torch.Tensor:
        return self.head(self.embed(graph, features))


class Head(nn.Module):
    """Linear layers of the given widths, with ReLU and dropout between them."""

    def __init__(self, widths: list[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.dropout = dropout

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        for number, layer in enumerate(self.layers):
            hidden = layer(relu_dropout(hidden, self.dropout, self.training) if number else hidden)
        return hidden


class GraphNetwork(Network):
    """Encoded nodes, or ones where they have no features → blocks → mean pooling → a two-layer head."""

    def __init__(self, model: ModelSettings, norm: NormSettings, sizes: Sizes, backend: str = "auto") -> None:
        super().__init__()
        self.settings = model
        self.encoder: nn.Module | None = None
        if sizes.node_vocabulary:
            self.encoder = CategoryEncoder(sizes.node_vocabulary, model.width)
        elif sizes.features:
            self.encoder = nn.Linear(sizes.features, model.width)
        self.blocks = Blocks(model, norm, sizes, backend)
        self.head = Head(
            [model.width, model.head_width or model.width // 2, sizes.outputs], model.head_dropout
        )

    def embed(self, graph: dgl.DGLGraph, features: Features | None) -> torch.Tensor:
        rate = self.settings.input_dropout
        if self.encoder is not None:
            hidden = self.blocks.activated(self.encoder(features), rate)
        else:
            hidden = next(self.parameters()).new_ones(self.settings.width).expand(graph.num_nodes(), -1)
            if rate and (self.training or self.settings.drop_ones_in_evaluation):
                hidden = relu_dropout(hidden, rate, training=True)
        return segments(graph).mean(self.blocks(graph, hidden))


class NodeNetwork(Network):
    """A convolution without a norm → blocks → one linear layer. Nodes without features learn an embedding.

    With `links`, the last block stops at its norm and the head is three layers deep: give it the
    product of two nodes' embeddings.
    """

    def __init__(
        self,
        model: ModelSettings,
        norm: NormSettings,
        sizes: Sizes,
        backend: str = "auto",
        links: bool = False,
    ) -> None:
        super().__init__()
        self.settings = model
        self.embedding = None
        if not sizes.features:
            self.embedding = nn.Parameter(nn.init.normal_(torch.empty(sizes.nodes, model.width)))
        self.first = _convolution(model, sizes.features or model.width, NoNorm(), backend, weighted=False)
        self.blocks = Blocks(model, norm, sizes, backend, bare_end=links)
        self.head = Head([model.width] * (3 if links else 1) + [sizes.outputs], model.dropout)

    def embed(self, graph: dgl.DGLGraph, features: Features | None) -> torch.Tensor:
        hidden = self.first(graph, features if self.embedding is None else self.embedding)
        return self.blocks(graph, self.blocks.activated(hidden, self.settings.input_dropout))
