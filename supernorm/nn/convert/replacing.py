"""Swaps the node-level `BatchNorm1d` layers of an existing DGL or PyG model for SuperNorm."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import torch
from torch import nn

from supernorm.errors import InputError, unknown
from supernorm.nn.convert import pyg_scope
from supernorm.nn.convert.advice import why_nothing
from supernorm.nn.convert.converted import ConvertedForPyG, ConvertedSuperNorm
from supernorm.nn.convert.scope import Place, track
from supernorm.nn.convert.survey import BATCH_NORMS, Call, place_of, survey
from supernorm.nn.norms.supernorm import SuperNorm

Model = TypeVar("Model", bound=nn.Module)
CONVERTED = "converted"
_OPTIONS = ("calibration", "enhancement", "node_norm", "calibration_std", "backend")


def convert(
    model: Model,
    /,
    *example_inputs: Any,
    names: Iterable[str] | Mapping[str, str | None] | None = None,
    fresh: bool = False,
    options: Mapping[str, Any] | None = None,
    verbose: bool = True,
    **example_keywords: Any,
) -> Model:
    """Replaces the model's node-level `BatchNorm1d` layers with SuperNorm, in place, and returns the model.

    Weights and statistics carry over (weight = 2γ − 1, both new weights 0), so the outputs are unchanged
    until training goes on. Build the optimiser afterwards. `model.supernorm_report` maps the name of
    each `BatchNorm1d` to what became of it. A `SyncBatchNorm` becomes a synchronised SuperNorm.

    Args:
        example_inputs, example_keywords: the arguments of one call of the model. A norm is node-level if
            it gets one row per node in that call.
        names: the norms to convert, where the example cannot tell; a dict also gives their node types.
        fresh: start the new layers from SuperNorm's own initial values, for an untrained model.
        options: keyword-only arguments of `SuperNorm`, such as `{"node_norm": True}`.
        verbose: print the report. Without it, a model with nothing to convert gives a warning.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"Expected a torch.nn.Module as the first argument, got {type(model).__name__}.")
    options = _checked_options(options or {}, fresh)
    calls, carriers, slots, note = survey(model, example_inputs, example_keywords)
    modules = model.named_modules(remove_duplicate=False)
    norms = {name: module for name, module in modules if isinstance(module, BATCH_NORMS)}
    report = {name: _verdict(norm, calls[norm]) for name, norm in norms.items()}
    chosen = _evident(norms, calls, report) if names is None else _named(norms, names, report)

    layers: dict[nn.Module, nn.Module] = {}
    tied: dict[nn.Parameter, nn.Parameter] = {}
    for name, norm in norms.items():
        if norm in chosen and norm not in layers:
            places = _places(name, calls[norm], chosen[norm])
            kind = functools.partial(ConvertedSuperNorm, places=places) if slots is None else ConvertedForPyG
            layers[norm] = _replacement(kind, norm, model, fresh, tied, **options)
    # Only now that nothing can fail does the model change.
    for name, norm in norms.items():
        if norm in layers:
            parent, _, child = name.rpartition(".")
            setattr(holder := model.get_submodule(parent), child, layers[norm])
            # PyG's BatchNorm would read `weight` as γ for a single node, which the layer handles itself.
            if child == "module" and hasattr(holder, "allow_single_element"):
                vars(holder)["allow_single_element"] = False
        elif report[name] == CONVERTED:
            report[name] = "kept: not among the names"
    has_supernorm = any(isinstance(module, SuperNorm) for module in model.modules())
    if slots is None:
        for module in carriers if layers else ():
            track(module)
    elif has_supernorm:
        pyg_scope.track(model, slots)
    vars(model)["supernorm_report"] = report
    if verbose:
        print(f"SuperNorm replaces {len(layers)} of {len(set(norms.values()))} BatchNorm1d layers.")
        for name, verdict in report.items():
            print(f"  {name}: {verdict}")
        if not norms:
            print(why_nothing(model, slots is not None))
        if note and has_supernorm:
            print(note)
    elif not has_supernorm:
        kept = "; ".join(f"{name} is {verdict}" for name, verdict in report.items())
        warnings.warn(
            f"convert changed nothing. {kept or why_nothing(model, slots is not None)}", stacklevel=2
        )
    return model


def _checked_options(options: Mapping[str, Any], fresh: bool) -> Mapping[str, Any]:
    for name, value in options.items():
        if name not in _OPTIONS:
            raise unknown("option", name, _OPTIONS)
        if value and not fresh and name in ("node_norm", "calibration_std"):
            raise InputError(f"{name}={value!r} would change a trained model's outputs. Add fresh=True.")
    return options


def _verdict(norm: nn.Module, calls: list[Call]) -> str:
    if type(norm).forward not in [kind.forward for kind in BATCH_NORMS]:
        return "kept: a subclass with its own forward"
    if not calls:
        return "kept: not called on the example"
    if not (misses := [call for call in calls if not call.ntypes]):
        return CONVERTED
    rows = " or ".join(sorted(misses[0].others)) or "rows that are not nodes"
    return f"kept: over {rows}" if len(misses) == len(calls) else f"kept: shared between nodes and {rows}"


def _evident(
    norms: Mapping[str, nn.Module], calls: Mapping[nn.Module, list[Call]], report: dict[str, str]
) -> dict[nn.Module, str | None]:
    """The norms that the example shows to be node-level."""
    others = {
        name: {other for call in calls[norm] for other in call.others}
        for name, norm in norms.items()
        if report[name] == CONVERTED
    }
    if unclear := [name for name in others if others[name]]:
        rows = " or ".join(sorted(set().union(*others.values())))
        raise InputError(
            f"The example has as many {rows} as nodes, so it does not show whether {unclear} are node-level. "
            f"Pass the node-level norms as names=[...], out of {list(others)}, or use another example."
        )
    return {norms[name]: None for name in others}


def _named(
    norms: Mapping[str, nn.Module], names: Iterable[str], report: dict[str, str]
) -> dict[nn.Module, str | None]:
    """The named norms, each with its node type if that is given. They enter the report as converted."""
    names = [names] if isinstance(names, str) else names
    chosen = {}
    for name, ntype in (names if isinstance(names, Mapping) else dict.fromkeys(names)).items():
        if f"{name}.module" in norms:  # PyG's BatchNorm holds torch's
            name = f"{name}.module"
        if name not in norms:
            raise unknown("BatchNorm1d", name, norms)
        if report[name] != CONVERTED and "not called" not in report[name]:
            raise InputError(f"Cannot convert {name!r} ({report[name]}). Take it out of names.")
        chosen[norms[name]] = ntype
    report.update({name: CONVERTED for name, norm in norms.items() if norm in chosen})
    return chosen


def _places(name: str, calls: list[Call], ntype: str | None) -> list[Place]:
    for call in calls:
        if ntype is None and len(call.ntypes) > 1:
            raise InputError(
                f"The example has equally many nodes of the types {sorted(call.ntypes)}, so it does not show "
                f"which {name!r} is for. Pass names={{norm: node type, ...}}, or use another example."
            )
        if ntype is not None and ntype not in call.ntypes:
            raise InputError(f"{name!r} gets one row per node of type {min(call.ntypes)!r}, not {ntype!r}.")
    return [place_of(call, ntype) for call in calls] or [Place(None, ntype)]


@torch.no_grad()
def _replacement(
    kind: Callable[..., SuperNorm],
    norm: nn.BatchNorm1d | nn.SyncBatchNorm,
    model: nn.Module,
    fresh: bool,
    tied: dict[nn.Parameter, nn.Parameter],
    **options: Any,
) -> SuperNorm:
    layer = kind(
        norm.num_features, norm.eps, norm.momentum, norm.affine, norm.running_mean is not None, **options
    )
    layer.track_running_stats = norm.track_running_stats
    if isinstance(norm, nn.SyncBatchNorm):
        layer.synchronised, layer.process_group = True, norm.process_group
    tensors = itertools.chain(norm.parameters(), norm.buffers(), model.parameters(), model.buffers())
    if (like := next((tensor for tensor in tensors if tensor.is_floating_point()), None)) is not None:
        layer.to(like.device, like.dtype)
    related = list(norm.parameters()) or list(model.parameters())
    layer.requires_grad_(not related or any(parameter.requires_grad for parameter in related))
    for name in ("weight", "bias") if norm.affine else ():
        old, new = getattr(norm, name), getattr(layer, name)
        new.requires_grad_(old is not None and old.requires_grad)
        if old is not None:
            if not fresh:
                new.copy_(2 * old - 1 if name == "weight" else old)
            setattr(layer, name, tied.setdefault(old, new))
    if not fresh:
        if layer.calibration_weight is not None:
            layer.calibration_weight.zero_()
        for name, buffer in layer.named_buffers():
            buffer.copy_(getattr(norm, name))
    return layer.train(norm.training)
