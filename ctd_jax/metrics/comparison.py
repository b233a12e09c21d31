"""Compares two conditions over their seeds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ctd_jax.errors import UserError


class Comparison(NamedTuple):
    """The first condition's mean minus the second's, and the ends of its confidence interval."""

    difference: float
    low: float
    high: float


def compare(
    first: Iterable[float | None], second: Iterable[float | None], *, paired: bool = False, confidence: float = 0.95
) -> Comparison:
    """Estimates the difference of two conditions' means, with Welch's t interval, or the paired one.

    It suits a handful of seeds, as long as their scores are roughly normal. One failed seed among good ones is not.

    Args:
        first: a score for each seed, as in `results["regimes"]["CtD"]["acc"]`. A diverged seed's None is left out.
        second: the same for the other condition.
        paired: whether the n-th scores belong together, as those of two regimes of one run do.
        confidence: the interval's level.

    Returns:
        The difference and its interval.

    >>> [round(number, 2) for number in compare([0.7, 0.8, 0.9, None], [0.5, 0.5, 0.5])]
    [0.3, 0.05, 0.55]
    """
    from scipy.special import stdtrit  # It takes longer to load than most files take to score.

    samples = [_scores(first, "first"), _scores(second, "second")]
    if not 0 < confidence < 1:
        raise UserError(f"confidence is {confidence}; give a share, such as 0.95.")
    if paired and len(samples[0]) != len(samples[1]):
        raise UserError(f"Paired conditions need as many seeds each, not {len(samples[0])} and {len(samples[1])}.")
    samples = [scores[~np.isnan(sum(samples) if paired else scores)] for scores in samples]
    if (fewest := min(map(len, samples))) < 2:
        raise UserError(f"A condition has {fewest} scores; an interval needs at least two.")
    difference = float(samples[0].mean() - samples[1].mean())
    samples = [samples[0] - samples[1]] if paired else samples
    variances, counts = np.array([(scores.var(ddof=1) / len(scores), len(scores)) for scores in samples]).T
    if not variances.any():
        return Comparison(difference, difference, difference)
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    reach = float(stdtrit(freedom, (1 + confidence) / 2) * variances.sum() ** 0.5)
    return Comparison(difference, difference - reach, difference + reach)


def _scores(values: Iterable[float | None], name: str) -> np.ndarray:
    try:
        scores = np.array(list(values), float)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must hold one number for each seed: {error}.") from error
    if scores.ndim != 1 or np.isinf(scores).any():
        raise UserError(f"{name} must hold one finite number for each seed.")
    return scores
