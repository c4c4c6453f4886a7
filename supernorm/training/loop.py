"""The training loop."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from packaging.version import Version

from supernorm.settings import lower_is_better
from supernorm.training.checkpoint import State
from supernorm.training.schedule import learning_rate
from supernorm.training.tasks.base import Score, Task

_START, _TRAINING, _EVALUATION = range(3)


class Trainer:
    """Trains a task's network and remembers the epoch with the best validation metric.

    Each epoch draws its random numbers from (seed, epoch) alone, so a run that resumes from `state`, or
    that evaluates more `splits` after each epoch, takes the same steps as any other.
    """

    def __init__(self, task: Task, backend: str = "auto", splits: Sequence[str] = ("valid",)) -> None:
        self.task = task
        self.splits = splits
        self.diverged = False
        self._seed_torch(self._random(_START))
        self.network = task.build_network(backend).to(task.device)
        self._constraints = [
            module.constrain for module in self.network.modules() if hasattr(module, "constrain")
        ]
        settings = task.spec.trainer
        fused = task.device.type == "cuda" or Version(torch.__version__).release >= (2, 4)
        self.optimizer = torch.optim.Adam(
            self.network.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=fused
        )
        self.state = State(self.network, self.optimizer)

    def _random(self, purpose: int, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.task.spec.seed, purpose, epoch])

    def _seed_torch(self, random: np.random.Generator) -> None:
        seed = int(random.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self.task.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def train_epoch(self, epoch: int, rate: float, batches: int | None = None) -> float:
        """One pass over the training split, or over its first `batches`; returns the mean loss."""
        random = self._random(_TRAINING, epoch)
        self._seed_torch(random)
        self.network.train()
        self.optimizer.param_groups[0]["lr"] = rate
        total, count = torch.zeros((), device=self.task.device), 0
        for loss, size in itertools.islice(self.task.losses(self.network, random), batches):
            if loss is None:
                self.state.history.skipped_batches += 1
                continue
            loss.backward()
            self.task.clip_gradients(self.network)
            self.optimizer.step()
            self.optimizer.zero_grad()
            for constrain in self._constraints:
                constrain()
            total, count = total.add(loss.detach(), alpha=size), count + size
        return float(total) / max(count, 1)

    @torch.no_grad()
    def evaluate(self, splits: Sequence[str], epoch: int) -> list[Score]:
        return self.task.evaluate(self.network.eval(), splits, self._random(_EVALUATION, epoch))

    def epochs(self) -> Iterator[dict[str, float]]:
        """Runs the remaining epochs. After each it yields the curves' new values, with `state` complete."""
        history, settings = self.state.history, self.task.spec.trainer
        for epoch in range(history.epochs, settings.epochs):
            rate = learning_rate(settings, history.curves.get("valid_loss", ()))
            if rate is None:
                return
            started = time.perf_counter()
            values = {"lr": rate, "batch_loss": self.train_epoch(epoch, rate)}
            trained = time.perf_counter()
            for split, score in zip(self.splits, self.evaluate(self.splits, epoch), strict=True):
                values[split], values[f"{split}_loss"] = score
            if not all(math.isfinite(values[name]) for name in ("batch_loss", "valid", "valid_loss")):
                self.diverged = True
                return
            history.train_seconds += trained - started
            history.eval_seconds += time.perf_counter() - trained
            for name, value in values.items():
                history.curves.setdefault(name, []).append(value)
            if self._is_best(epoch):
                history.best_epoch = epoch
                self.state.best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
            yield values

    def _is_best(self, epoch: int) -> bool:
        """Ties go to the earliest. An epoch before the first selectable one counts only until that one."""
        best, valid = self.state.history.best_epoch, self.state.history.curves["valid"]
        if best is None or epoch == self.task.spec.trainer.first_selectable:
            return True
        return (
            valid[epoch] < valid[best]
            if lower_is_better(self.task.dataset.metric)
            else valid[epoch] > valid[best]
        )

    def record_fields(self) -> dict[str, Any]:
        """What a subclass adds to the run's record, or changes in it."""
        return {}

    def test_best(self) -> Score | None:
        """Puts the selected epoch's weights into the network and scores the test split."""
        if self.state.history.best_epoch is None:
            return None
        self.network.load_state_dict(self.state.best)
        return self.evaluate(["test"], self.state.history.best_epoch)[0]
