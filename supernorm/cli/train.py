"""`supernorm train`: one run, or a Hydra sweep."""

import argparse
import logging
from typing import NamedTuple

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from supernorm.cli import composing, launching
from supernorm.cli.console import show_messages
from supernorm.errors import InputError, SuperNormError
from supernorm.runs.jobs import Run
from supernorm.runs.monitors import check_logger
from supernorm.runs.store import Store
from supernorm.runs.summary import describe
from supernorm.runs.sweep import Sweep, failure_counts, work

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    name: str
    text: str
    failed: bool


def _train(config: DictConfig, slot: int = 0, sharing: int = 1, quiet: bool = False) -> Outcome:
    spec, options = composing.typed(config)
    check_logger(options)
    store, run = Store(options.results, quiet), Run(composing.with_content(spec), tuple(options.keep))
    sweep = Sweep([run], options, sharing, old_failures=failure_counts([run], store))
    if run.result(store) is not None:
        log.info("%s is already stored. Another seed or results folder gives a new run.", run.label)
    else:
        work(sweep, slot, store)
    if (record := run.result(store)) is not None:
        return Outcome(run.label, describe(record), False)
    return Outcome(run.label, f"{sweep.failure(run, store)} (the traceback is in its record)", True)


def _job(config: DictConfig) -> Outcome:
    show_messages()
    slot, sharing = launching.place_of_job()
    try:
        return _train(config, slot, sharing, quiet=True)
    except SuperNormError as error:
        return Outcome(f"job {slot}", str(error), True)


def run(arguments: argparse.Namespace) -> int:
    with composing.configs():
        overrides = composing.prepared_overrides(arguments.settings)
        with composing.explained():
            parsed = OverridesParser.create().parse_overrides(overrides)
        fixed = [
            text for text, override in zip(overrides, parsed, strict=True) if not override.is_sweep_override()
        ]
        if len(fixed) < len(overrides) and not arguments.multirun:
            raise InputError("Several values for one setting make a sweep. Add -m.")
        if arguments.show:
            spec, options = composing.typed(composing.compose(fixed))
            print(yaml.safe_dump(spec.model_dump() | options.model_dump(), sort_keys=False), end="")
            return 0
        if not arguments.multirun:
            outcomes = [_train(composing.compose(overrides))]
        else:
            results = str(composing.compose(fixed).results)
            Store(results)  # reports damaged records once, for all jobs
            outcomes = launching.multirun(_job, overrides, results)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.failed):
        print(f"{outcome.name}: {'FAILED: ' * outcome.failed}{outcome.text}")
    return int(any(outcome.failed for outcome in outcomes))
