"""All that can be refused before a job starts.

A dry run is checked alike, except for what this machine may lack while it plans for another: memory and Slurm.
Torch loads only for a check that needs it, so that a plain plan is printed without.
"""

import contextlib
import functools
from collections.abc import Sequence

import numpy as np

from supernorm.data import catalog, folds, load_dataset, own, sources
from supernorm.data.dataset import Dataset
from supernorm.errors import DataError, InputError
from supernorm.methods import check_method, check_method_on
from supernorm.planning import footprint
from supernorm.runs.jobs import Job, Run, specs_of
from supernorm.runs.monitors import check_logger
from supernorm.runs.worker import try_layers
from supernorm.settings import METHODS, DatasetSettings, RunSpec
from supernorm.workflows.request import Request

_KNOWN_BY_FILES = ("own", "tu")  # families whose features the catalog does not list


def check(listed: Sequence[Job], undone: Sequence[Job], request: Request) -> None:
    """`undone` are those of the `listed` jobs that have no result."""
    check_request(request)
    for run in undone:
        if isinstance(run, Run):
            _check_fit(run.spec)
            if "model" in (*run.keep, *request.options.keep):
                from supernorm.inference.saving import check_savable

                check_savable(run.spec)
    check_data(undone)
    specs = specs_of(undone)
    for dataset in dict.fromkeys(spec.dataset for spec in specs if spec.dataset.folds):
        folds.require_foldable(dataset)
        if dataset.format:  # planning has read it
            folds.in_fold(own.load(dataset).dataset, dataset)
    if any(spec.custom_layers() for spec in specs):
        _check_layers(specs, request)
    if request.dry:
        check_sizes([spec for spec in specs if spec.dataset.format])  # planning has read these
    if specs and request.launcher.is_local and not request.dry:
        _check_memory(specs_of(listed), request)


def check_request(request: Request) -> None:
    """What does not depend on the jobs."""
    options, launcher = request.options, request.launcher
    check_logger(options)
    name = launcher.device_for(options.device)
    if name not in ("auto", "cpu") or options.wanted_backend in ("dgl", "triton"):
        from supernorm.training.machine import named_device, planned_device

        if launcher.is_local:
            device = planned_device(name)
            if options.wanted_backend in ("dgl", "fused", "triton"):
                from supernorm.ops.backends import choose

                choose(options.wanted_backend, device)
        elif name != "auto":
            named_device(name)
    if not request.dry:
        launcher.require_installed()


def _without_edge_features(spec: RunSpec) -> InputError:
    return InputError(f"{spec.dataset.name} has no edge features. Set model.edge_features=false.")


def _check_fit(spec: RunSpec) -> None:
    """Of the model to what the catalog says of the dataset."""
    facts = catalog.facts(spec.dataset.name)
    if spec.model.name in METHODS:
        check_method(spec)
        return
    spec.model.check_input_stage(facts.task)
    if spec.model.edge_features and facts.family not in _KNOWN_BY_FILES and not facts.edge_vocabulary:
        raise _without_edge_features(spec)


def _data_at_hand(settings: DatasetSettings) -> Dataset | None:
    """Of a dataset that only its files tell of. It is not fetched, and `Supplies` reports any damage."""
    if settings.format:
        return own.load(settings).dataset
    facts = catalog.facts(settings.name)
    if facts.family in _KNOWN_BY_FILES and (settings.generated or sources.find(facts)):
        with contextlib.suppress(DataError):
            return load_dataset(settings.name, limit=settings.limit, generated=settings.generated)
    return None


def check_data(jobs: Sequence[Job]) -> None:
    """The models' fit to the files that are at hand. The runner asks again once it has fetched the others."""
    data_of = functools.cache(_data_at_hand)
    for spec in specs_of(jobs):
        is_method = spec.model.name in METHODS
        if not (is_method or spec.model.edge_features) or (dataset := data_of(spec.dataset)) is None:
            continue
        if is_method:
            check_method_on(dataset, spec)
        elif dataset.edge_features is None:
            raise _without_edge_features(spec)


def check_sizes(specs: Sequence[RunSpec]) -> None:
    """Whether the parameter budgets and the random walks suit the data, which has to be at hand."""
    sized = [spec for spec in specs if spec.model.parameters or spec.model.rwse]
    if not sized:
        return
    from supernorm.data.prepared import dataset_of  # these load Numba and torch
    from supernorm.factors.random_walks import require_affordable
    from supernorm.training.tasks.task import budgeted_width

    for spec in {repr((spec.dataset, spec.model, spec.norm)): spec for spec in sized}.values():
        dataset = dataset_of(spec.dataset)
        require_affordable(np.diff(dataset.node_offsets), np.diff(dataset.edge_offsets), spec.model.rwse)
        if spec.model.parameters:
            budgeted_width(dataset, spec)


def _check_layers(specs: Sequence[RunSpec], request: Request) -> None:
    """The user's own. On a GPU the workers try them as they start, so that this process takes no memory there."""
    from supernorm.nn.classes import is_importable
    from supernorm.training.machine import planned_device

    if request.launcher.starts_processes(min(request.asked_workers or 1, len(specs))):
        for layer in (layer for spec in specs for layer in spec.custom_layers().values()):
            if not is_importable(layer.target):
                raise InputError(
                    f"Other processes cannot import {layer.target}. Put it in a module, or use one job."
                )
    if request.launcher.is_local:
        device = planned_device(request.options.device)
        if request.dry or device.type == "cpu":
            try_layers(specs, device)


def _check_memory(specs: Sequence[RunSpec], request: Request) -> None:
    """Refuses a command of which no run fits. Among runs that do, one that does not fails by itself."""
    room = footprint.room(request.options)
    if all(footprint.is_too_large(spec, room) for spec in specs):
        footprint.require_room(specs[0], request.options)
