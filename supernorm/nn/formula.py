"""SuperNorm's steps in DGL and torch operations, for every device and dtype."""

import math
from typing import NamedTuple

import torch
from torch.nn import functional

from supernorm.factors.scalings import Scalings


class Weights(NamedTuple):
    """The layer's vectors (C,); None where a part is left out."""

    weight: torch.Tensor | None
    bias: torch.Tensor | None
    calibration: torch.Tensor | None
    enhancement: torch.Tensor | None


class Statistics(NamedTuple):
    """How to standardise. With `from_batch`, `mean` and `variance` are updated in place if present."""

    mean: torch.Tensor | None
    variance: torch.Tensor | None
    from_batch: bool
    momentum: float
    eps: float


def standardise(features: torch.Tensor, statistics: Statistics) -> torch.Tensor:
    mean, variance, from_batch, momentum, eps = statistics
    if from_batch and len(features) == 1:  # torch refuses a single row
        return features - features
    return functional.batch_norm(features, mean, variance, None, None, from_batch, momentum, eps)


def supernorm(
    features: torch.Tensor, scalings: Scalings, weights: Weights, statistics: Statistics
) -> torch.Tensor:
    calibration, log_enhancement = scalings.columns(features.dtype)
    if weights.calibration is not None:
        shift = scalings.segments.mean(features) * weights.calibration
        features = torch.addcmul(features, calibration, scalings.segments.spread(shift))
    features = standardise(features, statistics)
    if weights.weight is None or weights.bias is None:
        if weights.enhancement is None:
            return features
        return features * (log_enhancement * weights.enhancement).exp_()
    if weights.enhancement is None:
        return (features * ((weights.weight + 1) / 2)).add_(weights.bias)
    # A matrix product, whose gradient needs no (N, C) temporary. It also halves the power.
    log_half = torch.full_like(weights.enhancement, math.log(0.5))
    half_power = torch.addr(log_half, log_enhancement[:, 0], weights.enhancement).exp_()
    # Not addcmul, whose backward pass copies both factors.
    return (features * (half_power + weights.weight / 2)).add_(weights.bias)
