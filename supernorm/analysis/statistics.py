"""The rules for single cells and comparisons, and the first rule for a claim. See `docs/verdicts.md`."""

import math
import statistics
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import scipy

FEWEST_SEEDS = 3
PAPER_SEEDS = 10
LEVEL = 0.05
FAR = 3  # of the paper's standard deviations


def agrees(values: Sequence[float], paper_mean: float, paper_std: float, slack: float) -> bool | None:
    """Whether the means lie within two standard errors or `slack`; None with too few seeds."""
    if len(values) < FEWEST_SEEDS:
        return None
    error = math.sqrt(statistics.variance(values) / len(values) + paper_std**2 / PAPER_SEEDS)
    return abs(statistics.fmean(values) - paper_mean) <= max(2 * error, slack) + 1e-12


def is_far_worse(shortfall: float, paper_std: float, slack: float) -> bool:
    """Whether a mean falls short of the paper's by more than the paper's own seeds plausibly do."""
    return shortfall > max(FAR * paper_std, slack)


class Difference(NamedTuple):
    """A difference of means, the half-width of its 95% interval, and the two-sided p-value."""

    mean: float
    margin: float
    p: float


def welch(ours: Sequence[float], theirs: Sequence[float]) -> Difference:
    mean = statistics.fmean(ours) - statistics.fmean(theirs)
    if not statistics.variance(ours) + statistics.variance(theirs):
        return Difference(mean, 0.0, 0.0 if mean else 1.0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # SciPy's remark on an arm of equal scores
        test = scipy.stats.ttest_ind(ours, theirs, equal_var=False)
    return Difference(mean, float(test.confidence_interval(1 - LEVEL).high) - mean, float(test.pvalue))


def fold_inflation(scores: int, folds: int) -> float:
    """By what factor the standard error of a mean over folds exceeds that of as many independent `scores`.

    Folds share training data. Nadeau and Bengio (Machine Learning 52, 2003) allow for that by adding the ratio of
    test to training rows, which is 1 / (folds − 1), to 1 / n. Without `folds` it is 1.
    """
    return math.sqrt(1 + scores / (folds - 1)) if folds else 1.0


def against_zero(values: Sequence[float], folds: int = 0) -> Difference:
    """Student's test of a mean, corrected if the values come from a division into `folds`."""
    mean, freedom = statistics.fmean(values), len(values) - 1
    error = statistics.stdev(values) / math.sqrt(len(values)) * fold_inflation(len(values), folds)
    if not error:
        return Difference(mean, 0.0, 0.0 if mean else 1.0)
    quantile = float(scipy.special.stdtrit(freedom, 1 - LEVEL / 2))
    return Difference(mean, quantile * error, 2 * float(scipy.special.stdtr(freedom, -abs(mean) / error)))


def paired(ours: Sequence[float], theirs: Sequence[float], folds: int = 0) -> Difference:
    """The test of the differences within pairs."""
    return against_zero([a - b for a, b in zip(ours, theirs, strict=True)], folds)


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests hold at `LEVEL` after Holm's correction."""
    holds = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > LEVEL / (len(p_values) - rank):
            break
        holds[index] = True
    return holds


def verdict(ahead: int, unclear: int, behind: int) -> str:
    """The first rule, from the counts of a claim's comparisons."""
    if behind > ahead:
        return "contradicted"
    if ahead and behind:
        return "mixed"
    if ahead > unclear:
        return "supported"
    return "inconclusive" if unclear else "not run"
