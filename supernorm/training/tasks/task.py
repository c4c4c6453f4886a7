"""What the loop asks of a task."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from supernorm.data import own
from supernorm.data.dataset import BINARY_METRICS, Dataset
from supernorm.data.prepared import clique_codes, fields_of
from supernorm.errors import DataError
from supernorm.graph.fields import CLIQUE_CODES
from supernorm.graph.transfer import moved
from supernorm.nn.networks import Network, network_for
from supernorm.nn.parameter_budget import closest_width
from supernorm.nn.sizes import Sizes
from supernorm.settings import RunSpec, lower_is_better
from supernorm.training import metrics
from supernorm.training.batching import PackedGraphs
from supernorm.training.standardising import input_scalings


class Score(NamedTuple):
    metric: float
    loss: float


class Task:
    """A dataset with its network, batches, loss and metric. Batches are cut on the host, and sent to `device`.

    With `model.parameters`, `spec` holds the width that it leads to.
    """

    def __init__(self, dataset: Dataset, spec: RunSpec, device: torch.device) -> None:
        self.dataset = dataset
        self.spec = spec
        self.device = device
        self.tasks_scored = _tasks_scored(dataset)
        node_fields, edge_fields = fields_of(dataset, spec)
        self.input_scalings = input_scalings(dataset, node_fields, spec)
        self.packed = PackedGraphs(dataset, node_fields, edge_fields, self.input_scalings)
        self.sizes = _sizes(dataset, spec)
        if spec.model.parameters:
            width = budgeted_width(dataset, spec)
            self.spec = spec.model_copy(update={"model": spec.model.model_copy(update={"width": width})})

    def send(self, *parts: Any) -> Any:
        """The batches, tensors and arrays on the device, after one copy."""
        return moved(parts, self.device)

    def build_network(self) -> Network:
        """A fresh network on the CPU, so that a seed gives the same start on every device."""
        return network_for(self.dataset.task, self.spec.model, self.spec.norm, self.sizes)

    def losses(
        self, network: Network, random: np.random.Generator
    ) -> Iterator[tuple[torch.Tensor | None, int]]:
        """One epoch's training batches as (loss, size). The loss is None for a batch without labels."""
        raise NotImplementedError

    def evaluate(self, network: Network, splits: Sequence[str], random: np.random.Generator) -> list[Score]:
        raise NotImplementedError

    def clip_gradients(self, network: Network) -> None:
        """Runs between the backward pass and the optimiser's step."""

    def details(self) -> dict[str, float]:
        """Further figures of the latest test."""
        return {}


class LabelledTask(Task):
    """A task with one row of labels per graph or node.

    With `scaling`, each target's mean and deviation in training, `labels` and the network's outputs are standardised.
    """

    def __init__(self, dataset: Dataset, spec: RunSpec, device: torch.device) -> None:
        super().__init__(dataset, spec, device)
        assert dataset.labels is not None
        self.labels = self._given = dataset.labels
        self._lacks_labels = bool(np.isnan(dataset.labels).any())
        self.scaling: tuple[np.ndarray, np.ndarray] | None = None
        self._tested: np.ndarray | None = None
        if spec.trainer.standardise and lower_is_better(dataset.metric):
            train = np.ma.masked_invalid(dataset.labels[dataset.splits["train"]].astype(np.float64))
            mean, deviation = train.mean(0).filled(0), train.std(0).filled(0)
            self.scaling = mean, np.where(deviation > 0, deviation, 1)
            self.labels = ((dataset.labels - mean) / self.scaling[1]).astype(np.float32)

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return metrics.loss(self.dataset.metric, outputs, labels, self._lacks_labels)

    def score(self, split: str, outputs: torch.Tensor, loss: torch.Tensor) -> Score:
        values, labels = outputs.cpu().numpy(), self._given[self.dataset.splits[split]]
        if self.scaling:
            values = values * self.scaling[1] + self.scaling[0]
        if split == "test":
            self._tested = values
        return Score(metrics.score(self.dataset.metric, values, labels), float(loss))

    def details(self) -> dict[str, float]:
        """For a user's data, the `baseline` score, and with several labels `test: NAME` and `baseline: NAME`."""
        if self._tested is None or not self.spec.dataset.format:
            return {}
        metric, names = self.dataset.metric, own.load(self.spec.dataset).names.labels
        train, test = (self._given[self.dataset.splits[split]] for split in ("train", "test"))
        constant = np.tile(metrics.constant_output(metric, train, self.dataset.outputs), (len(test), 1))
        details = {"baseline": metrics.score(metric, constant, test)}
        for at, name in enumerate(names if len(names) > 1 else []):
            if np.isnan(test[:, at]).all():
                continue
            if metric not in BINARY_METRICS or metrics.scorable_tasks(test[:, at]):
                for kind, values in (("test", self._tested), ("baseline", constant)):
                    details[f"{kind}: {name}"] = metrics.score(metric, values[:, [at]], test[:, [at]])
        return details


def _sizes(dataset: Dataset, spec: RunSpec) -> Sizes:
    return Sizes(
        outputs=dataset.outputs,
        features=0 if dataset.node_features is None else dataset.node_features.shape[1],
        nodes=dataset.num_nodes,
        node_vocabulary=dataset.node_vocabulary,
        edge_vocabulary=dataset.edge_vocabulary,
        clique_codes=clique_codes(dataset).shape[1] if CLIQUE_CODES in spec.reads() else 0,
        graph_size=_graph_size(dataset) if spec.model.pooling == "scaled_sum" else 1.0,
    )


def budgeted_width(dataset: Dataset, spec: RunSpec) -> int:
    """The width that `model.parameters` leads to."""
    sizes = _sizes(dataset, spec)
    return closest_width(spec.model, lambda model: network_for(dataset.task, model, spec.norm, sizes))


def _graph_size(dataset: Dataset) -> float:
    if dataset.task != "graph":
        return 1.0
    return float(np.diff(dataset.node_offsets)[dataset.splits["train"]].mean())


def _tasks_scored(dataset: Dataset) -> dict[str, int]:
    """How many binary tasks count towards each split's score. Fails before training where none does."""
    if dataset.metric not in BINARY_METRICS or dataset.labels is None:
        return {}
    counts = {
        name: int(metrics.scorable_tasks(dataset.labels[rows]).sum()) for name, rows in dataset.splits.items()
    }
    for name, count in counts.items():
        if not count:
            raise DataError(
                f"No task of {dataset.name} has both classes in the {name} split, so its score is undefined. "
                "Use more data or another split."
            )
    return counts
