"""Composes typed settings from `configs/` with Hydra."""

import copy
import math
import os
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf

from supernorm.config.custom_layers import with_class
from supernorm.config.hydra_internals import running
from supernorm.config.hydra_setup import (
    REGISTRIES,
    composed,
    default_values,
    dotted_keys,
    explained,
    taken,
)
from supernorm.config.overrides import FILES, prepared_overrides
from supernorm.data import catalog, load_dataset, own
from supernorm.data.arrays import fingerprint
from supernorm.data.sources import unavailable
from supernorm.errors import InputError, unknown
from supernorm.planning.experiment import bundled
from supernorm.runs.identity import identity
from supernorm.settings import METHODS, DatasetSettings, RunOptions, RunSpec, limits, validated
from supernorm.settings.run import RecipeNetwork

_LINK_BATCH, _MOST_LINK_BATCHES = 65_536, 4


def compose(overrides: Sequence[str], with_hydra: bool = False) -> DictConfig:
    """The caller may change its copy, unless that is `with_hydra`."""
    with explained():
        search_path = str([each.path for each in running().config_loader.get_search_path().get_path()])
        try:
            ours, whole = composed(tuple(prepared_overrides(overrides)), search_path)
        except (AssertionError, AttributeError) as error:  # OmegaConf's answers to a key below a null
            raise InputError(
                f"A key in {' '.join(overrides)} lies below an empty one. Set it in a file of --config-dir."
            ) from error
    return whole if with_hydra else copy.deepcopy(ours)


def _values(config: DictConfig | ListConfig) -> Any:
    with explained():
        values: Any = OmegaConf.to_container(config, resolve=True)
    return values


def run_options(config: DictConfig, given: Mapping[str, Any] | None = None) -> RunOptions:
    """The `given` values go ahead of the config's."""
    given = given or {}
    names = [name for name in RunOptions.model_fields if name not in given]
    with explained():
        values = {name: config.get(name) for name in names}
    if OmegaConf.is_list(values.get("keep")):
        values["keep"] = _values(values["keep"])
    options = validated(RunOptions, {**values, **given})
    limits.check_sizes(options)
    return options.model_copy(update={"results": str(Path(options.results).expanduser().absolute())})


def protocol_of(config: DictConfig) -> str:
    """The protocol that suits the user's own data."""
    dataset, names, _ = own.load(read(validated(DatasetSettings, _values(config)["dataset"])))
    return "molecules" if names.is_molecules else f"{dataset.task}s"


def _link_batch(dataset: dict[str, Any]) -> int:
    """Each batch of edges runs the whole graph, so an epoch is linear only if their number is bounded."""
    edges = len(own.load(read(validated(DatasetSettings, dataset))).dataset.splits["train"])
    return max(_LINK_BATCH, math.ceil(edges / _MOST_LINK_BATCHES))


def _input_dropout(dataset: dict[str, Any], model: dict[str, Any]) -> Any:
    """0 on graphs without features. A network learns to read that noise, and then needs it in evaluation."""
    data = own.load(read(validated(DatasetSettings, dataset))).dataset
    if data.task == "graph" and data.node_features is None and model.get("name") not in METHODS:
        return 0.0
    return model.get("dropout")


def run_spec(config: DictConfig, classes: Mapping[str, dict[str, Any]] | None = None) -> RunSpec:
    """`classes` are the layers that come from Python, as in `Layers`.

    Where the recipe leaves several networks open, the spec lists them. Explicit settings apply to each, and may
    leave nothing to choose.
    """
    recipe = _values(config.recipe)
    if recipe["network"] not in ("auto", *recipe["networks"]):
        if not recipe["networks"]:
            raise InputError("This recipe has one network for this task. Leave out recipe.network.")
        raise unknown("recipe.network", str(recipe["network"]), ["auto", *recipe["networks"]])
    if recipe["network"] != "auto" or not recipe["networks"]:
        return _one_spec(config, classes)
    config, specs = copy.deepcopy(config), {}
    for name in recipe["networks"]:
        OmegaConf.update(config, "recipe.network", name)
        specs[name] = _one_spec(config, classes)
    first = next(iter(specs.values()))
    if len(set(map(identity, specs.values()))) == 1:
        return first
    networks = tuple(
        RecipeNetwork(name=name, model=spec.model, trainer=spec.trainer) for name, spec in specs.items()
    )
    return first.model_copy(update={"networks": networks, "trial_networks": networks})


def _one_spec(config: DictConfig, classes: Mapping[str, dict[str, Any]] | None) -> RunSpec:
    defaults = default_values(RunSpec)
    values = {
        key: value
        for key, value in _values(config).items()
        if key not in ("recipe", *RunOptions.model_fields)
    }
    for group, layer in (classes or {}).items():
        options = values[group].get("_options_", {}) | layer.get("_options_", {})
        values[group] |= layer | {"_options_": options}
    with_edge_features = OmegaConf.select(config, "model.edge_features") is True
    for group in REGISTRIES:
        values[group] = with_class(group, values.get(group), defaults[group], with_edge_features)
    if OmegaConf.select(config, "trainer.batch_size") == "auto" and OmegaConf.select(
        config, "dataset.format"
    ):
        values["trainer"]["batch_size"] = _link_batch(values["dataset"])
    if OmegaConf.select(config, "model.input_dropout") == "auto" and OmegaConf.select(
        config, "dataset.format"
    ):
        values["model"]["input_dropout"] = _input_dropout(values["dataset"], values["model"])
    spec = validated(RunSpec, values)
    limits.check_sizes(spec)
    if spec.dataset.format:
        spec = _resolved(spec)
    else:
        catalog.with_split(spec.dataset.name, spec.dataset.split_index)
    catalog.require_trainable(spec.dataset.name)
    if spec.trainer.fanout and (
        catalog.facts(spec.dataset.name).task != "node" or spec.model.name in METHODS
    ):
        raise InputError(
            "trainer.fanout samples for node tasks, and not for the appendix methods. Leave it out."
        )
    return spec


def read(settings: DatasetSettings) -> DatasetSettings:
    """The user's own data is known by its task, metric and content."""
    settings = settings.model_copy(
        update={name: os.path.expanduser(getattr(settings, name)) for name in FILES}
    )
    dataset, _, content = own.load(settings)
    return settings.model_copy(update={"name": dataset.name, "content": content})


def with_split(settings: DatasetSettings, index: int | None) -> DatasetSettings:
    """The same data with its split number `index`."""
    settings = settings.model_copy(update={"split_index": index})
    if settings.format:
        return read(settings)
    catalog.with_split(settings.name, index)
    return settings


def _resolved(spec: RunSpec) -> RunSpec:
    settings, model = read(spec.dataset), spec.model
    if (
        own.load(settings).dataset.node_features is not None
    ):  # the catalog cannot tell that this is then unread
        model = model.model_copy(update={"drop_ones_in_evaluation": False})
    return spec.model_copy(update={"dataset": settings, "model": model})


def with_content(spec: RunSpec) -> RunSpec:
    """Data whose sizes the catalog cannot check is known by its fingerprint instead."""
    dataset = spec.dataset
    if (
        dataset.format
        or catalog.facts(dataset.name).graphs is not None
        or dataset.generated
        or unavailable(dataset.name)
    ):
        return spec
    content = fingerprint(load_dataset(dataset.name, limit=dataset.limit))
    return spec.model_copy(update={"dataset": dataset.model_copy(update={"content": content})})


class Composer:
    """Composes an experiment's runs. What `shortened` names in `configs/trainer` overrides all else."""

    def __init__(self, shortened: str = "") -> None:
        self._last = (
            OmegaConf.load(bundled("configs") / "trainer" / f"{shortened}.yaml") if shortened else None
        )
        self._composed: dict[tuple[str, ...], bytes] = {}  # unpickling is ten times as fast as `deepcopy`

    def _changed(self, groups: tuple[str, ...], settings: dict[str, Any]) -> DictConfig:
        """Beside a `_target_`, keys that are not ours go to its class. They may have Hydra's +."""
        if groups not in self._composed:
            self._composed[groups] = pickle.dumps(compose(groups))
        config: DictConfig = pickle.loads(self._composed[groups])
        known = ["recipe.network", *dotted_keys(default_values(RunSpec))]
        classes = [
            group for group in REGISTRIES if {f"{group}._target_", f"+{group}._target_"} & set(settings)
        ]
        for written, value in settings.items():
            key = written.lstrip("+")
            group, _, name = key.partition(".")
            if key in known and key != written and group in classes:
                raise taken(group, name)
            if key == "seed" or (key not in known and not (name and group in classes)):
                raise unknown("setting", key, known[:-1])
            OmegaConf.update(config, key, value, force_add=True)
        return config

    def __call__(self, dataset: str, model: str, norm: str, settings: dict[str, Any]) -> RunSpec:
        # Composing is slow, so a choice that only gives a name is applied by hand.
        chosen, settings = {"model": model, "norm": norm}, dict(settings)
        names = {f"{group}.name": name for group, name in chosen.items() if name in REGISTRIES[group]}
        if "recipe" in settings:
            chosen["recipe"] = settings.pop("recipe")
        groups = (
            f"dataset={dataset}",
            *(f"{group}={name}" for group, name in chosen.items() if f"{group}.name" not in names),
        )
        config = self._changed(groups, names | settings)
        if config.dataset.format:
            config = self._changed((*groups, f"protocol={protocol_of(config)}"), names | settings)
        if self._last is not None:
            config.merge_with(self._last)
        return with_content(run_spec(config))
