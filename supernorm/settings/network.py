"""The settings of a network and its norm."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from supernorm.settings.base import Amount, Count, PositiveCount, Rate, Settings

NORM_OPTIONS = {
    "supernorm": ("calibration", "enhancement", "node_norm", "calibration_std"),
    "graphnorm": ("mean_scale",),
    "pairnorm": ("scale",),
    "nodenorm": ("then_batchnorm",),
    "groupnorm": ("groups", "strength"),
}

Backbone = Literal["gcn", "gat", "gin", "graphsage", "mlp", "gsn", "graphsnn"]
Method = Literal["sign", "legnn", "infograph", "mvgrl", "deepauc", "pas", "forest"]
WITH_HEADS = ("gat", "legnn", "pas")


class ModelSettings(Settings):
    name: Literal[Backbone, Method]
    layers: Count = 4
    width: Annotated[int, Field(ge=2)] = 128
    dropout: Rate = 0.5
    input_dropout: Rate = 0.5
    drop_ones_in_evaluation: bool = False  # graphs without features: the input dropout stays on
    head_dropout: Rate = 0.5  # graph tasks
    head_width: Count = 0  # graph tasks: the head's hidden layer; 0 for half the width
    skip: Literal["none", "residual", "initial"] = "none"
    edge_features: bool = False
    edge_weights: bool = True  # where the dataset has them
    self_term: bool = True  # GCN, GAT and GraphSage
    heads: PositiveCount = 8  # see WITH_HEADS

    @pydantic.model_validator(mode="after")
    def _heads_share_the_width(self) -> "ModelSettings":
        if self.name in WITH_HEADS and self.width % self.heads:
            raise ValueError(f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})")
        return self


class NormSettings(Settings):
    """A norm and the options of all norms; `NORM_OPTIONS` says which belong to which."""

    name: Literal[
        "none",
        "batchnorm",
        "graphnorm",
        "exprenorm",
        "unitynorm",
        "pairnorm",
        "nodenorm",
        "meannorm",
        "groupnorm",
        "supernorm",
    ]
    calibration: bool = True
    enhancement: bool = True
    node_norm: bool = False
    calibration_std: Amount = 1e-3
    mean_scale: float = 1.0
    scale: Annotated[float, Field(gt=0)] = 1.0
    then_batchnorm: bool = False
    groups: PositiveCount = 4
    strength: Amount = 0.01

    def options(self) -> dict[str, Any]:
        """The options that this norm reads."""
        return {name: getattr(self, name) for name in NORM_OPTIONS.get(self.name, ())}
