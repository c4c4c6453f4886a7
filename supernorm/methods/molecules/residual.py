"""The deep residual network of DeepAUC (Yuan et al., 2021) and PAS (Wei et al., 2021)."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from supernorm.graph.batch import GraphBatch
from supernorm.graph.fields import EDGE_CATEGORIES
from supernorm.methods.molecules.auc import AUCMargin
from supernorm.methods.molecules.convolutions import GAT, GCN, GEN, MF
from supernorm.nn.encoders import CategoryEncoder
from supernorm.nn.networks import Network
from supernorm.nn.norms import build_norm
from supernorm.nn.sizes import Sizes
from supernorm.ops.torch import Features
from supernorm.settings import ModelSettings, RunSpec
from supernorm.settings.methods import PAS_LAYERS


def _convolutions(model: ModelSettings) -> list[nn.Module]:
    kinds: dict[str, Callable[[int], nn.Module]] = {"gen": GEN, "mf": MF, "gcn": GCN}
    kinds["gat"] = lambda width: GAT(width, model.heads)
    names = PAS_LAYERS[: model.layers] if model.name == "pas" else ("gen",) * model.layers
    return [kinds[name](model.width) for name in names]


class MoleculeNetwork(Network):
    """h = conv(atoms), then h += conv(dropout(ReLU(norm(h)))); at last norm, dropout, mean and Linear.

    It also holds what is trained along with it: the loss's scalars, and the second stage's β.
    """

    def __init__(self, spec: RunSpec, sizes: Sizes, positive_rate: float) -> None:
        super().__init__()
        width, layers = spec.model.width, range(spec.model.layers)
        self.dropout = spec.model.dropout
        self.atoms = CategoryEncoder(sizes.node_vocabulary, width)
        self.bonds = nn.ModuleList(CategoryEncoder(sizes.edge_vocabulary, width) for _ in layers)
        self.convolutions = nn.ModuleList(_convolutions(spec.model))
        self.head = nn.Linear(width, 1)
        self.norms = nn.ModuleList(build_norm(spec.norm, width) for _ in layers)
        self.objective = AUCMargin(positive_rate)
        self.forest_share = nn.Parameter(torch.tensor(0.5))

    def embed(self, graph: GraphBatch, features: Features | None) -> torch.Tensor:
        categories = graph[EDGE_CATEGORIES]
        hidden = self.convolutions[0](graph, self.atoms(features), self.bonds[0](categories))
        for layer in range(1, len(self.norms)):
            inputs = self.ops(hidden).relu_dropout(
                self.norms[layer - 1](graph, hidden), self.dropout, self.training
            )
            hidden = hidden + self.convolutions[layer](graph, inputs, self.bonds[layer](categories))
        hidden = functional.dropout(self.norms[-1](graph, hidden), self.dropout, self.training)
        return self.ops(hidden).mean(graph.graphs, hidden)

    def scores(self, logits: torch.Tensor, forest: torch.Tensor | None) -> torch.Tensor:
        """sigmoid(logit), or with the forest's probability r, (1 − β) sigmoid(logit) + β r."""
        own = logits.sigmoid()
        return own if forest is None else (1 - self.forest_share) * own + self.forest_share * forest
