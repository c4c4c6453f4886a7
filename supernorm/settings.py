"""The typed settings of a run.

A run's identity hashes the values that differ from the defaults below, so a default must never change,
and a new setting's default must mean what earlier runs did. The protocol's values are in `configs/`.
"""

from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import Field

from supernorm.errors import InputError

Rate = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=0)]
PositiveCount = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]
Kind = TypeVar("Kind", bound=pydantic.BaseModel)

NORM_OPTIONS = {
    "supernorm": ("calibration", "enhancement", "node_norm", "calibration_std"),
    "graphnorm": ("mean_scale",),
    "pairnorm": ("scale",),
    "nodenorm": ("then_batchnorm",),
    "groupnorm": ("groups", "strength"),
}


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


def validated(kind: type[Kind], values: Any, where: str = "setting") -> Kind:
    """`values` as a `kind`, or an `InputError` that lists what is wrong with them."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        problems = []
        for problem in error.errors():
            key, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
            shown = "" if isinstance(problem["input"], dict) else f"={problem['input']!r}"
            problems.append(f"{key}{shown}: {message}".lstrip(": "))
        raise InputError(f"Invalid {where}: {'; '.join(problems)}.") from None


class DatasetSettings(Settings):
    name: str
    limit: Annotated[int, Field(ge=20)] | None = None  # about so many graphs, or nodes of the one graph
    generated: bool = False  # tiny random data of the same kind, for tests
    content: str = ""  # the fingerprint of data that the catalog does not know; filled in for the user


class ModelSettings(Settings):
    name: Literal["gcn", "gat", "gin", "graphsage", "mlp", "gsn", "graphsnn"]
    layers: Count = 4
    width: Annotated[int, Field(ge=2)] = 128
    dropout: Rate = 0.5
    input_dropout: Rate = 0.5
    head_dropout: Rate = 0.5  # graph tasks
    skip: Literal["none", "residual", "initial"] = "none"
    edge_features: bool = False
    edge_weights: bool = True  # where the dataset has them
    self_term: bool = True  # GCN, GAT and GraphSage
    heads: PositiveCount = 8  # GAT

    @pydantic.model_validator(mode="after")
    def _heads_share_the_width(self) -> "ModelSettings":
        if self.name == "gat" and self.width % self.heads:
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


class FactorSettings(Settings):
    p: Annotated[float, Field(gt=0, lt=1)] = 0.01
    formula: Literal["released", "paper"] = "released"
    source: Literal["subgraph", "constant", "shuffled", "degree"] = "subgraph"  # the last three are controls


class TrainerSettings(Settings):
    epochs: PositiveCount = 450
    lr: Annotated[float, Field(gt=0)] = 1e-3
    weight_decay: Amount = 0.0
    batch_size: PositiveCount = 128  # graphs, or training edges; node tasks take the whole graph
    patience: Count = 15
    min_lr: Amount = 1e-5  # training stops below it
    warmup: Count = 0
    first_selectable: Count = 0


class RunSpec(Settings):
    """Everything that decides a run's outcome."""

    dataset: DatasetSettings
    model: ModelSettings
    norm: NormSettings
    factor: FactorSettings = FactorSettings()
    trainer: TrainerSettings = TrainerSettings()
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0


Extra = Literal["curves", "distances", "embeddings", "weights"]


class RunOptions(Settings):
    """Where and how a run is made. None of this is part of its identity."""

    results: Annotated[str, Field(min_length=1)] = "results/local"
    device: str = "auto"
    threads: PositiveCount | None = None  # default: the cores, shared among the jobs
    backend: Literal["auto", "dgl", "fused"] = "auto"
    keep: list[Extra] = []
    checkpoint_seconds: Amount = 30.0
    logger: Literal["none", "tensorboard"] = "none"


def lower_is_better(metric: str) -> bool:
    return metric in ("mae", "rmse")
