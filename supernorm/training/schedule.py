"""The learning rate: a linear warm-up, then halving whenever the validation loss stalls."""

from collections.abc import Sequence

from supernorm.settings import TrainerSettings


def learning_rate(trainer: TrainerSettings, valid_losses: Sequence[float]) -> float | None:
    """The rate for the epoch that follows `valid_losses`, or None once it has fallen below `min_lr`.

    This is `ReduceLROnPlateau(factor=0.5)`, except that bad epochs count during the warm-up while
    nothing is halved. As a function of the history it has no state to checkpoint.
    """
    rate, best, bad = trainer.lr, float("inf"), 0
    for epoch, loss in enumerate(valid_losses):
        best, bad = (loss, 0) if loss < best * (1 - 1e-4) else (best, bad + 1)
        if bad > trainer.patience and epoch >= trainer.warmup:
            rate, bad = rate / 2 if rate / 2 > 1e-8 else rate, 0
    if rate < min(trainer.min_lr, trainer.lr):
        return None
    return rate * min(1, len(valid_losses) / trainer.warmup) if trainer.warmup else rate
