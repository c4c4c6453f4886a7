"""Trains on batches of graphs by replaying each step, and each evaluation, as one CUDA graph."""

import functools
import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import torch

from supernorm.data.dataset import Dataset
from supernorm.graph.transfer import Transfer
from supernorm.nn.networks import Network
from supernorm.settings import RunSpec
from supernorm.training.batching import Batch
from supernorm.training.cuda_graphs import CudaGraphs
from supernorm.training.loop import Trainer
from supernorm.training.padding import padded_batch
from supernorm.training.tasks.graph import GraphTask


class ReplayingTask(GraphTask):
    """For one network. A split's batches never change, so its evaluation needs no padding."""

    def __init__(self, dataset: Dataset, spec: RunSpec, device: torch.device) -> None:
        super().__init__(dataset, spec, device)
        self.cuda_graphs = CudaGraphs(device)

    def _training_batch(self, graphs: np.ndarray) -> Batch:
        return padded_batch(self.packed, graphs)

    def _outputs(self, network: Network, split: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self.cuda_graphs.run(split, functools.partial(super()._outputs, network, split))


class ReplayingTrainer(Trainer):
    """Takes the steps that `Trainer` would. All that differs between two steps of one size lies on the device."""

    task: ReplayingTask

    def __init__(self, task: ReplayingTask, splits: Sequence[str] = ("valid",)) -> None:
        super().__init__(task, "triton", splits)
        self._total_loss = torch.zeros((), device=task.device)
        self._buffers: dict[Hashable, torch.Tensor] = {}

    def build_optimizer(self) -> torch.optim.Optimizer:
        settings, device = self.task.spec.trainer, self.task.device
        optimizer = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
        return optimizer(
            self.network.parameters(),
            torch.tensor(settings.lr, device=device),
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=True,
        )

    def train_epoch(self, epoch: int, rate: float, batches: int | None = None) -> float:
        random = self.start_epoch(epoch)
        self.optimizer.param_groups[0]["lr"].fill_(rate)
        self._total_loss.zero_()
        count = 0
        for graphs, batch in itertools.islice(self.task.shuffled_batches(random), batches):
            if self.task.has_label[graphs].any():
                self._train_on(batch, self.task.labels[graphs])
                count += len(graphs)
            else:
                self.state.history.skipped_batches += 1
        return float(self._total_loss) / max(count, 1)

    def _train_on(self, batch: Batch, labels: np.ndarray) -> None:
        transfer = Transfer((batch, labels), self.task.device)
        shapes = transfer.shapes
        if shapes not in self._buffers:
            self._buffers[shapes] = torch.empty_like(transfer.buffer, device=self.task.device)
        buffer = self._buffers[shapes].copy_(transfer.buffer, non_blocking=True)
        # The batch is read anew inside the step, so that what the layers derive from it is recorded too.
        self.task.cuda_graphs.run(shapes, lambda: self._step(*transfer.read_from(buffer)))

    def _step(self, batch: Batch, labels: torch.Tensor) -> None:
        loss = self.task.loss(self.network(*batch)[: len(labels)], labels)
        self.descend(loss)
        self._total_loss.add_(loss.detach(), alpha=len(labels))
