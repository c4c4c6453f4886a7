"""`supernorm train`: one run, or a Hydra sweep."""

import argparse
import logging
from pathlib import Path
from typing import NamedTuple

import yaml
from omegaconf import DictConfig

from supernorm.cli import composing, launching
from supernorm.cli.console import show_messages
from supernorm.errors import InputError, SuperNormError
from supernorm.runs.jobs import Run
from supernorm.runs.monitors import check_logger
from supernorm.runs.records import RunRecord
from supernorm.runs.store import Store
from supernorm.runs.summary import describe
from supernorm.runs.sweep import Sweep, failure_counts, work
from supernorm.storage import write_atomically

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    name: str
    text: str
    failed: bool


def _hand_over(record: RunRecord, store: Store, save: str) -> None:
    if not record.model:
        raise InputError("The run diverged in its first epoch, so there is no model. Try a lower trainer.lr.")
    if save:
        write_atomically(Path(save).absolute(), store.model_path(record).read_bytes())
    log.info("The best model is in %s", save or store.model_path(record))


def _train(
    config: DictConfig, slot: int = 0, sharing: int = 1, in_sweep: bool = False, save: str = ""
) -> Outcome:
    spec, options = composing.typed(config)
    check_logger(options)
    if save:
        options = options.model_copy(update={"keep": sorted({*options.keep, "model"})})
    store, run = (
        Store(options.results, quiet=in_sweep),
        Run(composing.with_content(spec), tuple(options.keep)),
    )
    sweep = Sweep([run], options, sharing, silent=not in_sweep, old_failures=failure_counts([run], store))
    if run.result(store) is not None:
        log.info("%s is already stored. Another seed or results folder gives a new run.", run.label)
    else:
        work(sweep, slot, store)
    if (record := run.result(store)) is not None:
        if "model" in options.keep:
            _hand_over(record, store, save)
        return Outcome(run.label, describe(record), False)
    return Outcome(run.label, f"{sweep.failure(run, store)} (the traceback is in its record)", True)


def _job(config: DictConfig) -> Outcome:
    show_messages()
    slot, sharing = launching.place_of_job()
    try:
        return _train(config, slot, sharing, in_sweep=True)
    except SuperNormError as error:
        return Outcome(f"job {slot}", str(error), True)


def run(arguments: argparse.Namespace) -> int:
    with composing.configs():
        fixed, swept = composing.parted(arguments.settings)
        if swept and not arguments.multirun:
            raise InputError("Several values for one setting make a sweep. Add -m.")
        if arguments.save and arguments.multirun:
            raise InputError(
                "--save takes one run's model. In a sweep, keep=[model] saves each among the results."
            )
        protocol = composing.protocol_choice(fixed, swept)
        fixed, overrides = [*fixed, *protocol], [*arguments.settings, *protocol]
        if arguments.show:
            spec, options = composing.typed(composing.compose(fixed))
            values = spec.model_dump() | options.model_dump()
            values["dataset"] |= spec.dataset.given()
            print(yaml.safe_dump(values, sort_keys=False), end="")
            return 0
        if not arguments.multirun:
            outcomes = [_train(composing.compose(overrides), save=arguments.save)]
        else:
            results = str(composing.compose(fixed).results)
            Store(results)  # reports damaged records once, for all jobs
            outcomes = launching.multirun(_job, overrides, results)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.failed):
        print(f"{outcome.name}: {'FAILED: ' * outcome.failed}{outcome.text}")
    return int(any(outcome.failed for outcome in outcomes))
