"""Predicting a property of each graph."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from supernorm.data.dataset import Dataset
from supernorm.nn.networks import Network
from supernorm.settings import RunSpec
from supernorm.training.batching import Batch, in_batches
from supernorm.training.tasks.task import LabelledTask, Score

_GRAPHS_CUT_AT_ONCE = 256


class GraphTask(LabelledTask):
    def __init__(self, dataset: Dataset, spec: RunSpec, device: torch.device) -> None:
        super().__init__(dataset, spec, device)
        self.has_label = ~np.isnan(self.labels.reshape(dataset.num_graphs, -1)).all(1)
        self._fixed: dict[str, list[tuple[Batch, torch.Tensor]]] = {}

    def _batch(self, graphs: np.ndarray) -> tuple[Batch, torch.Tensor]:
        return self.send(self.packed.batch(graphs), self.labels[graphs])

    def _training_batch(self, graphs: np.ndarray) -> Batch:
        return self.packed.batch(graphs)

    def shuffled_batches(self, random: np.random.Generator) -> Iterator[tuple[np.ndarray, Batch]]:
        """On the host. Small ones are cut several in a row, while the code for that is in the processor's cache."""
        size = self.spec.trainer.batch_size
        at_once = size * max(_GRAPHS_CUT_AT_ONCE // size, 1)
        for part in in_batches(random.permutation(self.dataset.splits["train"]), at_once):
            yield from [(graphs, self._training_batch(graphs)) for graphs in in_batches(part, size)]

    def losses(
        self, network: Network, random: np.random.Generator
    ) -> Iterator[tuple[torch.Tensor | None, int]]:
        for graphs, cut in self.shuffled_batches(random):
            if self.has_label[graphs].any():
                batch, labels = cut, torch.from_numpy(self.labels[graphs])
                if self.device.type != "cpu":
                    batch, labels = self.send(batch, labels)
                yield self.loss(network(*batch), labels), len(graphs)
            else:
                yield None, len(graphs)

    def evaluate(self, network: Network, splits: Sequence[str], random: np.random.Generator) -> list[Score]:
        return [self.score(split, *self._outputs(network, split)) for split in splits]

    def _outputs(self, network: Network, split: str) -> tuple[torch.Tensor, torch.Tensor]:
        """For all graphs of the split, with their mean loss."""
        if split not in self._fixed:  # kept, and with them all that the layers derive from their graphs
            batches = in_batches(self.dataset.splits[split], self.spec.trainer.batch_size)
            self._fixed[split] = list(map(self._batch, batches))
        outputs, losses = [], []
        for batch, labels in self._fixed[split]:
            outputs.append(network(*batch))
            losses.append(self.loss(outputs[-1], labels) * len(labels))
        return torch.cat(outputs), torch.stack(losses).sum() / len(self.dataset.splits[split])
