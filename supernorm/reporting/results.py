"""What a store holds for one experiment."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from supernorm.data import catalog
from supernorm.planning.plan import Key, Plan
from supernorm.prose import counted
from supernorm.reporting.arm_names import named_settings, with_settings
from supernorm.reporting.tables import listed
from supernorm.runs.jobs import absence
from supernorm.runs.records import Record, RunRecord
from supernorm.runs.store import Store
from supernorm.settings import RunSpec
from supernorm.settings.registry import CONVOLUTIONS, NORMS

TITLES = {
    **{name: entry.title for name, entry in (NORMS | CONVOLUTIONS).items()},
    **{title.lower(): title for title in ["SIGN", "LEGNN", "InfoGraph", "MVGRL", "DeepAUC"]},
    "pas": "PAS+FPs",
    "forest": "Fingerprint forest",
}
SHORTENED = {
    "quick": "QUICK: training is cut to a few epochs on a slice of the data. Not a result of the paper.",
    "generated": "GENERATED: a few epochs on tiny random data. Not a result of the paper.",
}


def dataset_title(name: str) -> str:
    facts = catalog.CATALOG.get(name)
    if facts is None:
        return name
    return f"{facts.title} (stand-in)" if facts.stand_in else facts.title


@dataclass(frozen=True)
class Cell:
    """One record per seed that has been run, all with the `choice` of tuned settings that validates best.

    `failed` counts the seeds that have only failed, and `paper` holds the paper's rows for the cell.
    A network that `is_blind` gives every graph the same output, so only rounding moves its scores.
    """

    key: Key
    metric: str
    records: list[RunRecord]
    choice: dict[str, Any]
    failed: int
    paper: list[dict[str, str]]
    is_blind: bool = False

    def values(self, name: str) -> list[float]:
        """A field such as `test`, or one of the `details`, of every record that has it."""
        found = (getattr(record, name, record.details.get(name)) for record in self.records)
        return [value for value in found if value is not None]

    @property
    def diverged(self) -> int:
        return sum(record.status == "diverged" for record in self.records)

    def published(self, name: str) -> dict[str, str] | None:
        """The paper's row for `test`, `valid`, `test_loss` or `valid_loss`."""
        split, _, loss = name.partition("_")
        wanted = split, loss or self.metric
        return next((row for row in self.paper if (row.get("split"), row.get("metric")) == wanted), None)


@dataclass(frozen=True)
class Results:
    """With `all_seeds`, a cell also has the stored runs of seeds beyond the experiment's."""

    plan: Plan
    store: Store
    beside_paper: bool = True
    all_seeds: bool = False
    hides_test: bool = False

    def without_test(self) -> "Results":
        """Its records hold no test score, so nothing that is made of them can show one."""
        plan = replace(self.plan, experiment=self.plan.experiment.without_test())
        return replace(self, plan=plan, hides_test=True)

    @functools.cached_property
    def cells(self) -> dict[Key, Cell]:
        return {key: self._cell(key) for key in self.plan.cells}

    @property
    def paper(self) -> list[dict[str, str]]:
        """The paper's numbers; shortened runs are never set beside them."""
        return self.plan.experiment.paper if self.beside_paper and not self.plan.shortened else []

    def _cell(self, key: Key) -> Cell:
        store = self.plan.baselines if self.plan.baselines and key in self.plan.borrowed else self.store
        tuning = self.plan.tuning(key, store)
        runs = [run.settled(store) for run in self.plan.cell_runs(key, tuning)]
        later = (run.result(store) for run in runs if run.spec.seed not in self.plan.tuning_seeds(key))
        records = [*tuning.records, *filter(None, later)]
        if self.all_seeds and tuning.final:
            stored = {seed for record in store.runs if isinstance(seed := record.config.get("seed"), int)}
            seeds = stored - set(self.plan.seeds(key))
            further = (self.plan.run(tuning.best, seed).result(store) for seed in sorted(seeds))
            records += filter(None, further)
        if self.hides_test:
            records = [record.without_test() for record in records]
        failed = {run.spec.seed for run in runs if store.failures(run.identity) and not run.result(store)}
        paper = [
            row
            for row in self.paper
            if all(row.get(axis, str(at)) == str(at) for axis, at in key._asdict().items())
        ]
        metric = catalog.facts(tuning.best.spec.dataset.name).metric
        return Cell(key, metric, records, tuning.best.choice, len(failed), paper, _is_blind(tuning.best.spec))

    def spec(self, key: Key) -> RunSpec:
        return self.plan.cells[key][0].spec

    def title(self, axis: str, value: Any) -> str:
        """How a coordinate of a cell is shown. A norm's carries the settings that all its cells have."""
        title = self._bare_title(axis, value)
        if axis != "norm" or not (each := self._named_settings.get(value)):
            return title
        common = {name: at for name, at in each[0].items() if all((name, at) in one.items() for one in each)}
        return with_settings(title, common)

    def arm_title(self, key: Key) -> str:
        return with_settings(self._bare_title("norm", key.norm), named_settings(self.plan, key))

    @functools.cached_property
    def _named_settings(self) -> dict[str, list[dict[str, Any]]]:
        found: dict[str, list[dict[str, Any]]] = {}
        for key in self.plan.cells:
            found.setdefault(key.norm, []).append(named_settings(self.plan, key))
        return found

    def _bare_title(self, axis: str, value: Any) -> str:
        arms, networks = self.plan.experiment.arms, self.plan.experiment.networks
        if axis == "dataset" and (title := self.plan.experiment.datasets.get(value, {}).get("title")):
            return str(title)
        if axis == "model" and value in networks and networks[value].title:
            return networks[value].title
        if axis == "norm" and value in arms and arms[value].title:
            return arms[value].title
        if axis == "model" or (axis == "norm" and value in arms):
            specs = (each[0].spec for key, each in self.plan.cells.items() if getattr(key, axis) == value)
            if chosen := next((getattr(spec, axis) for spec in specs), None):
                return TITLES.get(chosen.name, chosen.entry.title)
        return {"dataset": dataset_title(str(value)), "layers": f"l = {value}"}.get(axis) or TITLES.get(
            value, value
        )

    def named(self, key: Key, axes: Iterable[str]) -> str:
        return ", ".join(self.title(axis, getattr(key, axis)) for axis in axes)

    @property
    def name(self) -> str:
        """`Table 2` for table2."""
        return re.sub(r"(\d+)$", r" \1", self.plan.name).capitalize()

    def absence(self, dataset: str) -> str | None:
        """Why a dataset could not be had, unless it has been since."""
        notes = self.store.measurements[absence(dataset).identity]
        if not notes or self.plan.shortened == "generated":
            return None
        return (
            None
            if self._last_used.get(dataset, notes[-1].written_at) > notes[-1].written_at
            else notes[-1].values["reason"]
        )

    @functools.cached_property
    def _last_used(self) -> dict[str, Any]:
        uses = [(record.written_at, record.config["dataset"]) for record in self.store.runs]
        uses += [
            (m.written_at, m.subject.get("dataset", m.subject))
            for m in self.store.measurements
            if m.fingerprint
        ]
        return {
            data["name"]: at for at, data in sorted(uses, key=lambda use: use[0]) if not data.get("generated")
        }

    def gap(self, dataset: str) -> str:
        """What stands in a cell without a result."""
        return "no data" if self.absence(dataset) else "not run"

    def notes(self, records: Iterable[tuple[str, Record]], lacking: Iterable[str]) -> list[str]:
        """Provenance of the (dataset, record) pairs, and why the `lacking` datasets have empty cells."""
        records = list(records)
        notes = [
            f"No data for {dataset_title(name)}. The last machine to try it reported: {why}."
            for name in dict.fromkeys(lacking)
            if (why := self.absence(name))
        ]
        for name in dict.fromkeys(name for name, _ in records):
            own = [record for dataset, record in records if dataset == name]
            notes += sorted(
                {f"{dataset_title(name)}: {record.provenance}" for record in own if record.provenance}
            )
            splits = max((self.plan.splits(key) for key in self.plan.cells if key.dataset == name), default=1)
            if len({record.fingerprint for record in own}) > splits:
                notes.append(
                    f"{dataset_title(name)}: these records were made from copies whose content differs."
                )
        if hardware := sorted({_hardware(record.environment) for _, record in records}):
            notes.append(f"Hardware: {'; '.join(hardware)}.")
        return notes

    def _chosen_networks(self) -> Iterator[str]:
        for key, (candidate, *_) in self.plan.cells.items():
            for split in range(self.plan.splits(key) if candidate.spec.networks else 0):
                run = self.plan.run(candidate, split).settled(self.store)
                if not run.provisional:
                    where = (
                        self.title("dataset", key.dataset) if len(self.plan.experiment.datasets) > 1 else ""
                    )
                    if candidate.splits:
                        where += f" {'fold' if self.plan.folds(key) else 'split'} {split}"
                    yield f"{run.changes[-1]} on {where.strip()}" if where else run.changes[-1]

    def run_notes(self) -> list[str]:
        """The notes under a table or figure of training runs."""
        cells = self.cells.values()
        records = ((cell.key.dataset, record) for cell in cells for record in cell.records)
        notes = self.notes(records, (cell.key.dataset for cell in cells if not cell.records))
        if networks := list(dict.fromkeys(self._chosen_networks())):
            notes.append(f"The recipe chose by BatchNorm's validation score: {'; '.join(networks)}.")
        if self.plan.baselines and (borrowed := [key for key in self.cells if key in self.plan.borrowed]):
            titles = listed(self.title("norm", key.norm) for key in borrowed)
            notes.append(
                f"Stored runs of {titles} come from the folder {self.plan.baselines.root.name}, and were not repeated."
            )
        if self.hides_test:
            notes.append(
                "Test scores are hidden. The epoch is chosen on the validation scores, which flatters them."
            )
        return notes


def _is_blind(spec: RunSpec) -> bool:
    """An MLP that averages equal inputs, with a norm that knows nothing of the graph."""
    facts, model = catalog.facts(spec.dataset.name), spec.model
    has_equal_inputs = facts.name == "imdb-binary" and not (model.rwse or model.input_dropout)
    is_plain = spec.norm.name in ("none", "batchnorm", "nodenorm", "layernorm")
    return has_equal_inputs and is_plain and (model.name, model.pooling) == ("mlp", "mean")


def _hardware(environment: dict[str, Any]) -> str:
    name, threads = environment.get("hardware", "unknown"), environment.get("threads")
    return f"{name}, {counted(threads, 'thread')}" if threads and environment.get("device") == "cpu" else name
