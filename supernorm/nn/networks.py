"""The three networks: an input stage, a stack of blocks, and a head for graphs, nodes or links."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import EDGE_CATEGORIES, EXTRA_INPUT, RETURN_CHANCES
from supernorm.internals.of_torch import has_hooks
from supernorm.nn.adapters import plain
from supernorm.nn.blocks import Blocks, linear, new_convolution
from supernorm.nn.convolutions.convolution import Site
from supernorm.nn.encoders import CategoryEncoder
from supernorm.nn.gine_tensors import by_kind, counted_blocks, looked_up
from supernorm.nn.layer import Graph, Layer
from supernorm.nn.norms.nonorm import NoNorm
from supernorm.nn.sizes import Sizes
from supernorm.ops.gine_network import Encoded, GINENetwork
from supernorm.ops.torch import Features, Ops
from supernorm.settings import ModelSettings, NormSettings


class Network(Layer):
    """`embed(graph, features)` gives the head's input, and `head` turns that into logits or values."""

    blocks: Blocks
    head: Any

    def embed(self, graph: Graph, features: Features | None) -> torch.Tensor:
        raise NotImplementedError

    def forward(self, graph: Graph, features: Features | None) -> torch.Tensor:
        return self.head(self.embed(graph, features))


class Head(Layer):
    """Linear layers of the given widths, with ReLU and dropout between them."""

    def __init__(self, widths: list[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.dropout = dropout

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        for number, layer in enumerate(self.layers):
            hidden = layer(
                self.ops(hidden).relu_dropout(hidden, self.dropout, self.training) if number else hidden
            )
        return hidden


def _graph_head(model: ModelSettings, outputs: int) -> Head:
    first = model.head_width or model.width // 2
    hidden = [max(first // 2**layer, 1) for layer in range(model.head_layers)]
    return Head([model.width, *hidden, outputs], model.head_dropout)


class GraphNetwork(Network):
    """Encoded nodes, or ones where they have no features → blocks → pooling → a head."""

    def __init__(self, model: ModelSettings, norm: NormSettings, sizes: Sizes) -> None:
        super().__init__()
        model.check_input_stage("graph")
        self.settings = model
        self.graph_size = sizes.graph_size
        self.encoder: nn.Module | None = None
        if sizes.node_vocabulary:
            self.encoder = CategoryEncoder(sizes.node_vocabulary, model.width)
        elif sizes.features:
            self.encoder = nn.Linear(sizes.features, model.width)
        if norm.entry.extra_input:  # one more column of the encoder's weights
            self.extra = nn.Linear(1, model.width, bias=False)
        if model.rwse:  # and so are these
            self.walks = nn.Linear(model.rwse, model.width, bias=False)
        self.blocks = Blocks(model, norm, sizes)
        self.head = _graph_head(model, sizes.outputs)

    def _inputs(self, batch: GraphBatch, features: Features | None, like: torch.Tensor) -> Features:
        """What the first block reads."""
        model, terms = self.settings, []
        if hasattr(self, "extra"):
            terms.append(self.extra(batch[EXTRA_INPUT].to(like.dtype)))
        if model.rwse:
            terms.append(self.walks(batch[RETURN_CHANCES].to(like.dtype)))
        if self.encoder is not None or terms:
            encoded: Any = 1 if self.encoder is None else self.encoder(features)
            return self.blocks.activated(sum(terms, start=encoded))
        ones = like.new_ones(model.width).expand(batch.num_nodes, -1)
        if model.input_dropout and (self.training or model.drop_ones_in_evaluation):
            return self.ops(like).relu_dropout(ones, model.input_dropout, training=True)
        return ones

    def _pooled(self, batch: GraphBatch, hidden: torch.Tensor, ops: Ops) -> torch.Tensor:
        if self.settings.pooling == "mean":
            return ops.mean(batch.graphs, hidden)
        sums = ops.sum(batch.graphs, hidden)
        return sums if self.settings.pooling == "sum" else sums / self.graph_size

    def _gine_inputs(
        self, batch: GraphBatch, features: Any, like: torch.Tensor
    ) -> tuple[Encoded, Encoded, np.ndarray]:
        """The nodes, the kinds of edge, and each edge's kind. What is only looked up is left to the backend."""
        model, encoder, edge_encoder = self.settings, self.encoder, self.blocks.edge_encoder
        only_looks_up = model.input_stage == "linear" and not (self.training and model.input_dropout)
        has_more_inputs = model.rwse or hasattr(self, "extra")
        if (
            only_looks_up
            and isinstance(encoder, CategoryEncoder)
            and not (has_more_inputs or has_hooks(encoder))
        ):
            nodes = looked_up(encoder, features.numpy())
        else:
            nodes = Encoded(plain(self._inputs(batch, features, like), model.width, like))
        count = batch.edges.source.shape[0]
        if edge_encoder is None:
            return nodes, Encoded(like.new_zeros(1, model.width)), np.zeros(count, np.int64)
        if only_looks_up and not has_hooks(edge_encoder):
            return nodes, *by_kind(edge_encoder, batch[EDGE_CATEGORIES])
        return nodes, Encoded(self.blocks.edge_vectors(batch, edge_encoder)), np.arange(count)

    def _in_one_step(self, graph: Graph, features: Features | None, head: list[Any]) -> torch.Tensor | None:
        """The output of the pooling and then of the `head`'s layers, if the backend runs such blocks as one step."""
        model, blocks = self.settings, self.blocks
        if (
            model.name != "gine"
            or model.skip not in ("none", "every")
            or model.feedforward
            or has_hooks(blocks)
        ):
            return None
        like: Any = (head or self.head.layers)[0].weight
        batch, ops = self.batch_of(graph, like), self.ops(like)
        if not ops.fuses_gine(batch.num_nodes, model.width):
            return None
        if not (layers := counted_blocks(blocks.convolutions, blocks.norms)):
            return None
        if model.pooling == "mean":
            pooling = 1 / np.maximum(np.diff(batch.graphs.starts.numpy()), 1)
        else:
            pooling = np.full(batch.graphs.count, 1.0 if model.pooling == "sum" else 1 / self.graph_size)
        inputs, dropout = self._gine_inputs(batch, features, like), model.dropout if self.training else 0.0
        weights = [(layer.weight, layer.bias) for layer in head]
        return ops.gine_step(
            batch, GINENetwork(*inputs, layers, dropout, model.skip == "every", pooling, weights)
        )

    def embed(self, graph: Graph, features: Features | None) -> torch.Tensor:
        if (pooled := self._in_one_step(graph, features, [])) is None:
            like: Any = self.head.layers[0].weight
            batch = self.batch_of(graph, like)
            pooled = self._pooled(
                batch, self.blocks(graph, self._inputs(batch, features, like)), self.ops(like)
            )
        rate = self.settings.pooled_dropout
        return functional.dropout(pooled, rate, self.training) if rate else pooled

    def forward(self, graph: Graph, features: Features | None) -> torch.Tensor:
        head, layers = self.head, list(self.head.layers)
        drops = self.training and (self.settings.pooled_dropout or head.dropout)
        if not (drops or any(map(has_hooks, (head, *layers)))):
            output = self._in_one_step(graph, features, layers)
            if output is not None:
                return output
        return super().forward(graph, features)


class NodeNetwork(Network):
    """An input stage → blocks → one linear layer. Nodes without features learn an embedding.

    The paper's input stage is a convolution without a norm. With `links`, the last block stops at its norm and the
    head is three layers deep: give it the product of two nodes' embeddings. With an embedding, a sample gives its
    nodes' numbers as features.
    """

    extended = 0

    def __init__(self, model: ModelSettings, norm: NormSettings, sizes: Sizes, links: bool = False) -> None:
        super().__init__()
        model.check_input_stage("node")
        self.settings = model
        self.embedding = None
        if not sizes.features:
            self.embedding = nn.Parameter(nn.init.normal_(torch.empty(sizes.nodes, model.width)))
        self.inputs = sizes.features or model.width
        self.extended = (
            self.inputs if norm.entry.extra_input else 0
        )  # the columns ahead of a control's extra one
        columns = self.inputs + bool(self.extended)
        if model.input_stage == "none":
            self.blocks = Blocks(model, norm, sizes, bare_end=links, inputs=columns + model.rwse)
        else:
            if model.input_stage == "paper":
                self.first = new_convolution(model, columns, Site(None, NoNorm))
            else:
                self.encoder = nn.Linear(columns, model.width)
            if model.rwse:  # added after that stage, so that sparse features stay sparse
                self.walks = nn.Linear(model.rwse, model.width, bias=False)
            self.blocks = Blocks(model, norm, sizes, bare_end=links)
        self.head = Head([model.width] * (3 if links else 1) + [sizes.outputs], model.dropout)

    def _field(self, graph: Graph, name: str) -> torch.Tensor:
        like: Any = self.head.layers[0].weight
        return self.batch_of(graph, like)[name].to(like.dtype)

    def _joined(self, graph: Graph, features: Features, inputs: int, name: str) -> torch.Tensor:
        """The `inputs` columns of the features, and then the field's."""
        field = self._field(graph, name)
        return torch.cat([plain(features, inputs, field), field], 1)

    def embed(self, graph: Graph, features: Features | None) -> torch.Tensor:
        model = self.settings
        if self.embedding is not None:
            features = (
                self.embedding.index_select(0, features)
                if isinstance(features, torch.Tensor)
                else self.embedding
            )
        assert features is not None
        if self.extended:
            features = self._joined(graph, features, self.extended, EXTRA_INPUT)
        if model.input_stage == "none":
            if model.rwse:
                features = self._joined(graph, features, self.inputs, RETURN_CHANCES)
            return self.blocks(graph, features)
        is_linear = model.input_stage == "linear"
        hidden = linear(self, self.encoder, features) if is_linear else self.first(graph, features)
        if model.rwse:
            hidden = hidden + self.walks(self._field(graph, RETURN_CHANCES))
        return self.blocks(graph, self.blocks.activated(hidden))


def network_for(task: str, model: ModelSettings, norm: NormSettings, sizes: Sizes) -> Network:
    """`task` is `graph`, `node` or `link`."""
    if task == "graph":
        return GraphNetwork(model, norm, sizes)
    return NodeNetwork(model, norm, sizes, links=task == "link")
