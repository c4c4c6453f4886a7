"""A run's settings as a whole."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from supernorm.settings.base import Count, NonNegative, PositiveCount, Settings
from supernorm.settings.custom import CustomLayer
from supernorm.settings.methods import METHODS, MethodSettings
from supernorm.settings.network import ModelSettings, NormSettings
from supernorm.settings.own import OwnFiles


class DatasetSettings(OwnFiles):
    name: str
    limit: Annotated[int, Field(ge=20)] | None = None  # about so many graphs, or nodes of the one graph
    generated: bool = False  # tiny random data of the same kind, for tests
    content: str = ""  # the fingerprint of data that the catalog does not know; filled in for the user
    folds: Count = 0  # unless it is 0, the training and test rows are divided anew into so many
    fold: Count = 0  # which of them is the test split; after the last, the rows are divided again

    @pydantic.model_validator(mode="after")
    def _files_or_catalog(self) -> "DatasetSettings":
        about_files = [name for name in self.given() if name != "split_index"]
        if self.split == "reconstructed" and not self.format:
            if self.name != "imdb-binary":
                raise ValueError("only dataset=imdb-binary has dataset.split=reconstructed; leave it out")
            about_files.remove("split")
        if about_files and not self.format:
            raise ValueError(
                f"dataset.{about_files[0]} is for your own data; "
                "add dataset=molecules, dataset=edges, dataset=folder, dataset=dgl or dataset=npz"
            )
        if self.folds == 1 or (self.fold and not self.folds):
            raise ValueError("a fold needs dataset.folds of at least 2, as in dataset.folds=5 dataset.fold=0")
        if self.format and self.generated:
            raise ValueError("your own data cannot be generated; trainer=quick gives a short run")
        return self

    @pydantic.model_serializer(mode="wrap")
    def _with_published_split(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The content of own data tells its split. For a dataset of the catalog, only its number or name does."""
        values = dump(self)
        if self.split_index and not self.format:
            values["split_index"] = self.split_index
        if self.split != "auto" and not self.format:
            values["split"] = self.split
        return values


class FactorSettings(Settings):
    p: Annotated[float, Field(gt=0, lt=1)] = 0.01
    formula: Literal["released", "paper"] = "released"
    source: Literal["subgraph", "constant", "shuffled", "degree"] = "subgraph"  # the last three are controls


class TrainerSettings(Settings):
    epochs: PositiveCount = 450
    lr: Annotated[float, Field(gt=0)] = 1e-3
    optimizer: Literal["adam", "adamw"] = "adam"
    weight_decay: NonNegative = 0.0
    schedule: Literal["plateau", "cosine", "constant"] = "plateau"  # only the first stops early
    batch_size: PositiveCount = 128  # graphs, or training edges; node tasks have `batch_nodes`
    patience: Count = 15
    min_lr: NonNegative = 1e-5  # training stops below it
    warmup: Count = 0
    first_selectable: Count = 0
    fanout: Count = 0  # node tasks: the neighbours sampled per node and hop; 0 trains on the whole graph
    batch_nodes: PositiveCount = 1024  # with `fanout`: the training nodes of one sample
    standardise: bool = False  # regression targets lose the training split's mean and deviation
    standardise_features: bool = False  # likewise the nodes' numeric features

    @pydantic.model_validator(mode="after")
    def _batches_need_sampling(self) -> "TrainerSettings":
        if not self.fanout and self.batch_nodes != TrainerSettings.model_fields["batch_nodes"].default:
            raise ValueError("trainer.batch_nodes needs trainer.fanout, such as trainer.fanout=10")
        return self


class RecipeNetwork(Settings):
    """One of the networks among which a recipe chooses, with the user's settings applied."""

    name: str
    model: ModelSettings
    trainer: TrainerSettings


class RunSpec(Settings):
    """Everything that decides a run's outcome.

    With `networks`, its model and trainer are only the first of several that are still to be tried. The trials
    train `trial_networks`, which are the same but for the settings that an experiment's arms vary.
    """

    dataset: DatasetSettings
    model: ModelSettings
    norm: NormSettings
    factor: FactorSettings = FactorSettings()
    trainer: TrainerSettings = TrainerSettings()
    method: MethodSettings = MethodSettings()
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    networks: tuple[RecipeNetwork, ...] = Field(default=(), exclude=True)
    trial_networks: tuple[RecipeNetwork, ...] = Field(default=(), exclude=True)

    @pydantic.model_validator(mode="after")
    def _methods_keep_their_networks(self) -> "RunSpec":
        if self.model.name in METHODS and (self.norm.custom or self.norm.entry.extra_input):
            raise ValueError(
                f"model={self.model.name} cannot take {self.norm.entry.title}; choose a backbone"
            )
        return self

    def with_network(self, network: RecipeNetwork) -> "RunSpec":
        settled = {"model": network.model, "trainer": network.trainer, "networks": (), "trial_networks": ()}
        return self.model_copy(update=settled)

    def custom_layers(self) -> dict[str, CustomLayer]:
        """The user's own layers, under `model` and `norm`."""
        layers = {"model": self.model.custom, "norm": self.norm.custom}
        return {group: layer for group, layer in layers.items() if layer}

    @property
    def evaluates_randomly(self) -> bool:
        """Whether it may. A user's layer is taken to."""
        return self.model.drop_ones_in_evaluation or self.model.entry.is_random or self.norm.entry.is_random

    @property
    def takes_padding(self) -> bool:
        return self.model.entry.takes_padding and self.norm.entry.takes_padding

    def reads(self) -> set[str]:
        """The fields that the network needs computed."""
        return {*self.norm.entry.reads, *self.model.entry.reads}


Extra = Literal["curves", "distances", "embeddings", "model", "weights"]


class RunOptions(Settings):
    """Where and how a run is made. None of this is part of its identity."""

    results: Annotated[str, Field(min_length=1)] = "results/local"
    device: str = "auto"
    threads: PositiveCount | None = None  # default: the cores, shared among the jobs
    memory_gb: Annotated[float, Field(gt=0)] | None = None  # for all jobs; default: what the machine grants
    backend: Literal["auto", "dgl", "torch", "fused", "triton"] = "auto"
    compile: bool = False  # with torch.compile, on the backend `torch`
    keep: list[Extra] = []
    checkpoint_seconds: NonNegative = 30.0
    logger: Literal["none", "tensorboard"] = "none"
    hide_test: bool = False  # only the stored record gets the test scores

    @pydantic.model_validator(mode="after")
    def _compiling_takes_torch(self) -> "RunOptions":
        if self.compile and self.backend not in ("auto", "torch"):
            raise ValueError(f"compile=true runs on backend=torch, so leave out backend={self.backend}")
        return self

    @property
    def wanted_backend(self) -> str:
        return "torch" if self.compile else self.backend


def lower_is_better(metric: str) -> bool:
    return metric in ("mae", "rmse")
