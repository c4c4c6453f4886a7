"""A run's identity: a hash of the settings that change its outcome."""

import hashlib
import json
from typing import Any

from supernorm.data import catalog
from supernorm.settings import METHODS, FactorSettings, MethodSettings, NormSettings, RunSpec

PROTOCOL = 1  # raise it with any fix that changes results, so that older runs stop counting


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps([PROTOCOL, content], sort_keys=True).encode()).hexdigest()[:16]


def canonical(spec: RunSpec) -> RunSpec:
    """The same run, with every setting that it does not read at its default."""
    facts, model = catalog.facts(spec.dataset.name), spec.model
    norm = (
        NormSettings(name=spec.norm.name, **spec.norm.options())
        if model.layers
        else NormSettings(name="none")
    )
    factor = spec.factor if norm.name == "supernorm" else FactorSettings()
    unread = {
        "heads": model.name != "gat",
        "self_term": model.name not in ("gcn", "gat", "graphsage"),
        "head_dropout": facts.task != "graph",
    }
    defaults = {
        name: type(model).model_fields[name].default for name, is_unread in unread.items() if is_unread
    }
    whole_graph = facts.task == "node" and model.name not in METHODS
    batch_size = type(spec.trainer)().batch_size if whole_graph else spec.trainer.batch_size
    return RunSpec(
        dataset=spec.dataset.model_copy(update={"name": facts.name}),
        model=model.model_copy(update=defaults),
        norm=norm,
        factor=FactorSettings(source="degree") if factor.source == "degree" else factor,
        trainer=spec.trainer.model_copy(update={"batch_size": batch_size}),
        method=spec.method if model.name in METHODS else MethodSettings(),
        seed=spec.seed,
    )


def identity(spec: RunSpec) -> str:
    """Defaults are left out, so a setting added later keeps the identities of earlier runs."""
    return digest(canonical(spec).model_dump(exclude_defaults=True))


def label(spec: RunSpec) -> str:
    """A name for people; several runs may share one."""
    return f"{spec.dataset.name}-{spec.model.name}{spec.model.layers}-{spec.norm.name}-seed{spec.seed}"
