"""The stack of message-passing blocks that every network has."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from supernorm.errors import unknown
from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import EDGE_CATEGORIES, EDGE_VECTORS
from supernorm.nn.adapters import Adapter
from supernorm.nn.convolutions.convolution import Convolution, Site
from supernorm.nn.encoders import CategoryEncoder, EdgeTerm
from supernorm.nn.feedforward import FeedForward
from supernorm.nn.layer import Graph, Layer, class_of
from supernorm.nn.norms import build_norm
from supernorm.nn.norms.nonorm import NoNorm
from supernorm.nn.sizes import Sizes
from supernorm.ops.torch import Features
from supernorm.settings import ModelSettings, NormSettings
from supernorm.settings.registry import CONVOLUTIONS


def new_convolution(model: ModelSettings, inputs: int, site: Site) -> Convolution | Adapter:
    if model.custom:
        return Adapter(model.custom, model.width, inputs)
    if model.name not in CONVOLUTIONS:
        raise unknown("convolution", model.name, CONVOLUTIONS)
    return class_of(CONVOLUTIONS[model.name]).at(site, inputs, model.width, **model.options())


def linear(caller: Layer, layer: nn.Linear, features: Features) -> torch.Tensor:
    """`layer(features)` for features that may be sparse."""
    if isinstance(features, torch.Tensor):
        return layer(features)
    return caller.ops(layer.weight).linear(features, layer.weight) + layer.bias


class Block(NamedTuple):
    """One block's layers. It does not say where the block stands, so that one compiled block serves all.

    Attributes:
        activates: whether ReLU and dropout follow the norm.
        for_linear: whether the backend may leave them to the next convolution.
    """

    convolution: nn.Module
    edge_term: nn.Module | None
    linear_skip: nn.Linear | None
    norm: nn.Module
    activates: bool
    for_linear: bool


class Blocks(Layer):
    """`layers` times convolution → norm → ReLU → dropout → skip, and with `feedforward` that part too.

    A `residual` skip adds block k - 2's output to every even block k's. An `initial` skip averages
    every later block's output with the first one's. `every` adds each block's input to its output, and
    `linear` adds a linear map of it to the convolution's. With `bare_end` the last block stops at its norm.
    With `inputs`, the first block reads so many columns of raw features, which only a `linear` skip passes on.
    `compiled_block` and `compiled_feedforward`, if they are set, are called in place of `Blocks.run_block`
    and `FeedForward.forward`.
    """

    reads_edges = True
    reads_raw_features = False
    compiled_block: Callable[..., Any] | None = None
    compiled_feedforward: Callable[..., Any] | None = None

    def __init__(
        self, model: ModelSettings, norm: NormSettings, sizes: Sizes, bare_end: bool = False, inputs: int = 0
    ) -> None:
        super().__init__()
        self.settings = model
        self.bare_end = bare_end or model.bare_last_block
        self.reads_raw_features = bool(inputs)
        self.convolutions, self.norms, self.edge_terms = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        self.linear_skips, self.feedforwards = nn.ModuleList(), nn.ModuleList()
        for block in range(model.layers):
            site = Site(block, lambda: build_norm(norm, model.width), sizes.clique_codes)
            columns = inputs if inputs and block == 0 else model.width
            self.convolutions.append(convolution := new_convolution(model, columns, site))
            is_bare = model.bare_last_block and block == model.layers - 1
            self.norms.append(NoNorm() if is_bare else site.new_norm())
            if model.edge_features and not convolution.takes_edges:
                self.edge_terms.append(EdgeTerm(model.width, convolution.sums_edges))
            if model.skip == "linear":
                self.linear_skips.append(nn.Linear(columns, model.width))
            if model.feedforward:
                self.feedforwards.append(FeedForward(model.width, site.new_norm, model.dropout))
        self.edge_encoder = (
            CategoryEncoder(sizes.edge_vocabulary, model.width) if model.edge_features else None
        )

    def _is_for_linear(self, number: int) -> bool:
        """Whether only the next convolution reads the output of block `number`, and may take it deferred."""
        model = self.settings
        if model.skip != "none" or model.feedforward or self.compiled_block is not None:
            return False
        return number < model.layers and bool(self.convolutions[number].projects_first)

    def _relu_dropout(self, hidden: torch.Tensor, rate: float, for_linear: bool) -> Features:
        if for_linear:
            return self.ops(hidden).relu_dropout_for_linear(hidden, rate, self.training)
        return self.ops(hidden).relu_dropout(hidden, rate, self.training)

    def _ended_input_stage(self, hidden: torch.Tensor, for_linear: bool) -> Any:
        rate = self.settings.input_dropout
        if self.settings.input_stage == "paper":
            return self._relu_dropout(hidden, rate, for_linear)
        return functional.dropout(hidden, rate, self.training) if rate else hidden

    def activated(self, hidden: torch.Tensor) -> Features:
        """Dropout ahead of the first block, and in the paper's input stage a ReLU before it."""
        return self._ended_input_stage(hidden, self._is_for_linear(0))

    def edge_vectors(self, batch: GraphBatch, encoder: CategoryEncoder) -> torch.Tensor:
        return self._ended_input_stage(encoder(batch[EDGE_CATEGORIES]), for_linear=False)

    def _with_edges(self, graph: Graph, encoder: CategoryEncoder) -> tuple[Graph, torch.Tensor | None]:
        """The graph with the encoded edges, and for the edge terms each node's sum over its incoming ones."""
        batch = self.batch_of(graph, encoder.table)
        vectors = self.edge_vectors(batch, encoder)
        sums = self.ops(vectors).sum(batch.edges.incoming, vectors) if self.edge_terms else None
        return batch.with_fields({EDGE_VECTORS: vectors}), sums

    def run_block(self, block: Block, graph: Graph, inputs: Features, edges: torch.Tensor | None) -> Any:
        """A block up to its skip. `edges` is each node's sum over its encoded incoming edges."""
        hidden = block.convolution(graph, inputs)
        if block.edge_term is not None:
            hidden = hidden + block.edge_term(self.batch_of(graph, hidden), edges)
        if block.linear_skip is not None:
            hidden = hidden + linear(self, block.linear_skip, inputs)
        hidden = block.norm(graph, hidden)
        if not block.activates:
            return hidden
        return self._relu_dropout(hidden, self.settings.dropout, block.for_linear)

    def forward(self, graph: Graph, inputs: Any) -> torch.Tensor:
        anchor, skip, edges = inputs, self.settings.skip, None
        if self.edge_encoder is not None:
            graph, edges = self._with_edges(graph, self.edge_encoder)
        run_block, depth = self.compiled_block or Blocks.run_block, len(self.norms)
        feed_forward = self.compiled_feedforward or FeedForward.forward
        for number, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True), 1):
            edge_term = None if edges is None else self.edge_terms[number - 1]
            linear_skip: Any = self.linear_skips[number - 1] if skip == "linear" else None
            activates = number < depth or not self.bare_end
            block = Block(convolution, edge_term, linear_skip, norm, activates, self._is_for_linear(number))
            hidden = run_block(self, block, graph, inputs, edges)
            if number == 1 and (skip == "initial" or self.reads_raw_features):
                anchor = hidden
            elif skip == "every":
                hidden = hidden + inputs
            elif skip == "residual" and number % 2 == 0:
                anchor = hidden = hidden + anchor
            elif skip == "initial":
                hidden = (hidden + anchor) / 2
            if self.settings.feedforward:
                part: Any = self.feedforwards[number - 1]
                is_anchor, hidden = hidden is anchor, feed_forward(part, graph, hidden)
                anchor = hidden if is_anchor else anchor
            inputs = hidden
        return inputs
