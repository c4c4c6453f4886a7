"""Sets Hydra up on `configs/`, and turns its complaints into plain messages."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from supernorm.config import hydra_internals
from supernorm.config.custom_layers import refuse_classes_in
from supernorm.data import catalog
from supernorm.errors import InputError, unknown
from supernorm.planning.experiment import bundled
from supernorm.settings import RunOptions, RunSpec, Settings
from supernorm.settings.registry import CONVOLUTIONS, NORMS

GROUPS = ("dataset", "recipe", "model", "norm", "trainer", "launcher")
REGISTRIES = {"model": CONVOLUTIONS, "norm": NORMS}
_FILLED_IN = ("custom", "networks", "trial_networks")


def default_values(kind: type[Settings]) -> dict[str, Any]:
    def default(field: Any) -> Any:
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            return default_values(field.annotation)
        return "???" if field.is_required() else field.default

    return {name: default(field) for name, field in kind.model_fields.items() if name not in _FILLED_IN}


def dotted_keys(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        yield from dotted_keys(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (bundled("configs") / group).glob("*.yaml"))


def _shortened(value: int, full_epochs: int, epochs: Any) -> int:
    """An epoch number that shrinks in step with a shortened run."""
    return (
        value * min(epochs, full_epochs) // full_epochs if isinstance(epochs, int) and epochs > 0 else value
    )


def _by_depth(layers: int, shallow: Any, deep: Any) -> Any:
    return shallow if layers == 1 else deep


def _is_gine(model: str) -> bool:
    return model == "gine"


def _of_network(setting: str, *, _root_: DictConfig) -> Any:
    """A setting of the recipe's chosen network. Until one is chosen, the first stands in."""
    name, networks = _root_.recipe.network, _root_.recipe.networks
    return networks[name if name in networks else next(iter(networks))][setting]


def offer_dataset(name: str) -> None:
    """Gives a dataset without a file of its own the protocol of its kind."""
    if name not in choices("dataset"):
        facts = catalog.facts(name)
        protocol = "molecules" if facts.task == "graph" and facts.family == "ogb" else f"{facts.task}s"
        node = {"defaults": [{"/protocol": protocol}, "_self_"], "dataset": {"name": facts.name}}
        ConfigStore.instance().store(name, node, group="dataset", package="_global_")


def taken(group: str, name: str) -> InputError:
    return InputError(
        f"{group}.{name} is a setting of ours: change it without the +. To give your own class an option of that "
        f"name, write +{group}._options_.{name}=VALUE."
    )


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turns Hydra's complaints into one line."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if "optuna" in name:
            raise InputError("This sweeper needs its extra: pip install 'supernorm[optuna]'.") from error
        if "submitit" in name:
            raise InputError("This launcher needs its extra: pip install 'supernorm[slurm]'.") from error
        raise unknown(group, name, error.options or []) from error
    except (HydraException, OmegaConfBaseException) as error:
        lines = str(error).strip().splitlines() or str(error.__cause__).splitlines()
        if match := re.match(r"Could not override '([^']+)'\.$", lines[0]):
            if match[1].startswith("hydra.launcher."):
                raise InputError(
                    f"The launcher has no setting {match[1]}. Choose one that has it, such as launcher=joblib for "
                    "n_jobs, or launcher=slurm for a cluster's settings."
                ) from error
            keys = dotted_keys(default_values(RunSpec) | default_values(RunOptions))
            raise unknown("setting", match[1], [*GROUPS, "recipe.network", *keys]) from error
        if match := re.match(
            r"Could not append to config. An item is already at '(model|norm)\.(\w+)'", lines[0]
        ):
            raise taken(match[1], match[2]) from error
        cause = str(error.__cause__ or "").partition("\n")[0]
        detail = f" ({cause})" if cause and cause not in lines[0] else ""
        raise InputError(
            f"{lines[0].rstrip('.')}{detail}. Settings are written key=value; see docs/training.md."
        ) from error


@contextlib.contextmanager
def configs(folder: str = "", trust: bool = False) -> Iterator[None]:
    """Hydra, set up on `configs/` and the user's `folder`. A caller's own Hydra is put back afterwards."""
    ConfigStore.instance().store("settings", default_values(RunSpec) | default_values(RunOptions))
    for group, registry in REGISTRIES.items():
        for name in registry:
            ConfigStore.instance().store(name, {"name": name}, group=group)
    OmegaConf.register_new_resolver("shortened", _shortened, replace=True)
    OmegaConf.register_new_resolver("by_depth", _by_depth, replace=True)
    OmegaConf.register_new_resolver("is_gine", _is_gine, replace=True)
    OmegaConf.register_new_resolver("of_network", _of_network, replace=True)
    search, holder = hydra_internals.search_path_of(str(bundled("configs"))), GlobalHydra.instance()
    if folder:
        if not (path := Path(folder).expanduser().absolute()).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder. Check the path.")
        if not trust:
            refuse_classes_in(path)
        composed.cache_clear()  # its files may have changed
        search.prepend("command-line", f"file://{path}", SearchPathQuery(provider="schema"))
    theirs, holder.hydra = holder.hydra, None
    try:
        hydra.version.setbase("1.3")
        hydra_internals.start(search)
        yield
    finally:
        GlobalHydra.instance().hydra = theirs


def offer_datasets() -> None:
    """Makes the whole catalog known to Hydra, which otherwise learns of a dataset when it is named."""
    for name in catalog.NAMES:
        offer_dataset(name)


@functools.lru_cache(maxsize=32)  # composing is slow, and a command asks several times
def composed(overrides: tuple[str, ...], search_path: str) -> tuple[DictConfig, DictConfig]:
    """Without Hydra's own settings, and with them."""
    config = hydra.compose("config", list(overrides), return_hydra_config=True)
    ours = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.set_struct(ours, True)
    return ours, config
