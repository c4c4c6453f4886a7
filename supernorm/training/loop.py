"""The training loop."""

import itertools
import logging
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from supernorm.nn.blocks import Blocks
from supernorm.nn.feedforward import FeedForward
from supernorm.nn.layer import use_backend
from supernorm.ops.backends import choose
from supernorm.settings import lower_is_better
from supernorm.training.adam import FusedAdam, FusedAdamW
from supernorm.training.checkpoint import State
from supernorm.training.compiling import compiled
from supernorm.training.machine import has_fused_adam
from supernorm.training.schedule import learning_rate
from supernorm.training.tasks.task import Score, Task

log = logging.getLogger(__name__)
_START, _TRAINING, _EVALUATION = range(3)
_MASKS = {"train": 3, "valid": 4, "test": 5}
_OPTIMIZERS = {"adam": (FusedAdam, torch.optim.Adam), "adamw": (FusedAdamW, torch.optim.AdamW)}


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
        self.backend = choose(backend, task.device).name
        self.network = use_backend(task.build_network(), self.backend).to(task.device)
        self._constrained: list[Any] = [
            module for module in self.network.modules() if hasattr(module, "constrain")
        ]
        self.optimizer = self.build_optimizer()
        self.state = State(self.network, self.optimizer)

    def compile(self, **options: Any) -> None:
        """Runs the blocks compiled, on the backend `torch`. `options` are `torch.compile`'s.

        The first batches compile one block, unless an earlier run of this process had the same layers.
        """
        if not hasattr(self.network, "blocks"):
            log.warning(
                "model=%s is not compiled; compile=true is for the backbones.", self.task.spec.model.name
            )
            return
        self.backend = "torch"
        use_backend(self.network, self.backend)
        blocks, spec = self.network.blocks, self.task.spec
        blocks.compiled_block = compiled(Blocks.run_block, spec, **options)
        if spec.model.feedforward:
            blocks.compiled_feedforward = compiled(FeedForward.forward, spec, **options)

    def build_optimizer(self) -> torch.optim.Optimizer:
        settings = self.task.spec.trainer
        fused, plain = _OPTIMIZERS[settings.optimizer]
        if has_fused_adam(self.task.device):
            return fused(self.network.parameters(), settings.lr, settings.weight_decay)
        return plain(self.network.parameters(), settings.lr, weight_decay=settings.weight_decay)

    def seed(self, epoch: int) -> int:
        return self.task.spec.seed

    def epoch_rate(self, epoch: int) -> float | None:
        """The learning rate of the next epoch, or None to stop."""
        return learning_rate(self.task.spec.trainer, self.state.history.curves.get("valid_loss", ()))

    def batch_rate(self, rate: float, epoch: int, batch: int) -> float:
        return rate

    def _random(self, purpose: int, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed(epoch), purpose, epoch])

    def _seed_torch(self, random: np.random.Generator) -> None:
        seed = int(random.integers(2**63))
        # `torch.manual_seed` reaches every kind of device, which is slow for an epoch that takes milliseconds.
        (torch.default_generator if self.task.device.type == "cpu" else torch).manual_seed(seed)

    def start_epoch(self, epoch: int) -> np.random.Generator:
        """Seeds torch and puts the network in training mode. Returns the generator for the epoch's batches."""
        random = self._random(_TRAINING, epoch)
        self._seed_torch(random)
        self.network.train()
        return random

    def descend(self, loss: torch.Tensor) -> None:
        """The backward pass and the optimiser's step."""
        loss.backward()
        self.task.clip_gradients(self.network)
        self.optimizer.step()
        self.optimizer.zero_grad()
        for module in self._constrained:
            module.constrain()

    def train_epoch(self, epoch: int, rate: float, batches: int | None = None) -> float:
        """One pass over the training split, or over its first `batches`; returns the mean loss."""
        random = self.start_epoch(epoch)
        total, count = torch.zeros((), device=self.task.device), 0
        numbers = itertools.count()  # `enumerate` would hold on to the last loss
        for loss, size in itertools.islice(self.task.losses(self.network, random), batches):
            batch = next(numbers)
            if loss is None:
                self.state.history.skipped_batches += 1
                continue
            self.optimizer.param_groups[0]["lr"] = self.batch_rate(rate, epoch, batch)
            self.descend(loss)
            total, count = total.add(loss.detach(), alpha=size), count + size
            del loss  # its graph would keep the kernels' arrays alive through the next forward pass
        return float(total) / max(count, 1)

    @torch.no_grad()
    def evaluate(self, splits: Sequence[str], epoch: int) -> list[Score]:
        network = self.network.eval()
        if not self.task.spec.evaluates_randomly:
            return self.task.evaluate(network, splits, self._random(_EVALUATION, epoch))
        scores = []
        for split in splits:  # masks of its own, or picking a lucky epoch would carry over to the test score
            self._seed_torch(random := self._random(_MASKS[split], epoch))
            scores += self.task.evaluate(network, [split], random)
        return scores

    def scores(self, epoch: int) -> dict[str, float]:
        """What an epoch's evaluation adds to the curves."""
        values = {}
        for split, score in zip(self.splits, self.evaluate(self.splits, epoch), strict=True):
            values[split], values[f"{split}_loss"] = score
        return values

    def epochs(self, end: int | None = None) -> Iterator[dict[str, float]]:
        """Runs the remaining epochs, or those before `end`.

        After each it yields the curves' new values, with `state` complete. An epoch that
        `method.evaluate_every` leaves out has NaN in the curves, and yields the latest `valid`.
        """
        history, spec = self.state.history, self.task.spec
        for epoch in range(history.epochs, spec.trainer.epochs if end is None else end):
            rate = self.epoch_rate(epoch)
            if rate is None:
                return
            started = time.perf_counter()
            values = {"lr": rate, "batch_loss": self.train_epoch(epoch, rate)}
            trained = time.perf_counter()
            if scored := (epoch + 1) % spec.method.evaluate_every == 0 or epoch + 1 == spec.trainer.epochs:
                values |= self.scores(epoch)
            if not all(math.isfinite(values.get(name, 0)) for name in ("batch_loss", "valid", "valid_loss")):
                self.diverged = True
                return
            history.train_seconds += trained - started
            history.eval_seconds += time.perf_counter() - trained
            values.setdefault("valid", math.nan)
            for name in history.curves | values:
                history.curves.setdefault(name, [math.nan] * epoch).append(values.get(name, math.nan))
            if scored and self.is_best(epoch):
                history.best_epoch = epoch
                self.state.best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
            known = (value for value in reversed(history.curves["valid"]) if not math.isnan(value))
            yield values | {"valid": next(known, math.nan)}

    def is_best(self, epoch: int) -> bool:
        """Ties go to the earliest. An epoch before the first selectable one counts only until that one.

        A barely trained network can rank a few validation rows perfectly, and no later score would beat that. So
        among perfect scores the loss decides, except under the paper's schedule.
        """
        history, settings = self.state.history, self.task.spec.trainer
        best, valid = history.best_epoch, history.curves["valid"]
        if best is None or best < settings.first_selectable <= epoch:
            return True
        if lower_is_better(self.task.dataset.metric):
            return valid[epoch] < valid[best]
        if settings.schedule != "plateau" and math.isclose(min(valid[epoch], valid[best]), 1):
            return history.curves["valid_loss"][epoch] < history.curves["valid_loss"][best]
        return valid[epoch] > valid[best]

    def record_fields(self) -> dict[str, Any]:
        """What a subclass adds to the run's record, or changes in it."""
        return {"details": self.task.details()}

    def test_best(self) -> Score | None:
        """Puts the selected epoch's weights into the network and scores the test split."""
        if self.state.history.best_epoch is None:
            return None
        self.network.load_state_dict(self.state.best)
        return self.evaluate(["test"], self.state.history.best_epoch)[0]
