"""Compares two conditions over their seeds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ctd_jax.errors import UserError

RESAMPLES = 10_000


class Comparison(NamedTuple):
    """The first condition's mean minus the second's, and the ends of its confidence interval."""

    difference: float
    low: float
    high: float


def compare(
    first: Iterable[float | None], second: Iterable[float | None], *, paired: bool = False, confidence: float = 0.95
) -> Comparison:
    """Estimates the difference of two conditions' means, with a percentile bootstrap interval.

    The same scores always give the same interval. With fewer than about ten seeds, it is too narrow.

    Args:
        first: a score for each seed, as in `results["regimes"]["CtD"]["acc"]`. A diverged seed's None is left out.
        second: the same for the other condition.
        paired: whether the n-th scores belong together, as those of two regimes of one run do.
        confidence: the interval's level.

    Returns:
        The difference and its interval.

    >>> compare([0.75, 1.0, None], [0.5, 0.5, 0.5])
    Comparison(difference=0.375, low=0.25, high=0.5)
    """
    from scipy import stats  # It takes longer to load than most files take to score.

    samples = [_scores(first, "first"), _scores(second, "second")]
    if not 0 < confidence < 1:
        raise UserError(f"confidence is {confidence}; give a share, such as 0.95.")
    if paired and len(samples[0]) != len(samples[1]):
        raise UserError(f"Paired conditions need as many seeds each, not {len(samples[0])} and {len(samples[1])}.")
    samples = [scores[~np.isnan(sum(samples) if paired else scores)] for scores in samples]
    if (fewest := min(map(len, samples))) < 2:
        raise UserError(f"A condition has {fewest} scores; an interval needs at least two.")

    def difference(left: np.ndarray, right: np.ndarray, axis: int = -1) -> np.ndarray:
        return left.mean(axis) - right.mean(axis)

    bootstrap = stats.bootstrap(
        samples,
        difference,
        n_resamples=RESAMPLES,
        batch=max(1, 10**7 // max(map(len, samples))),
        paired=paired,
        confidence_level=confidence,
        method="percentile",
        random_state=np.random.default_rng(0),
    )
    return Comparison(float(difference(samples[0], samples[1])), *map(float, bootstrap.confidence_interval))


def _scores(values: Iterable[float | None], name: str) -> np.ndarray:
    try:
        scores = np.array(list(values), float)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must hold one number for each seed: {error}.") from error
    if scores.ndim != 1 or np.isinf(scores).any():
        raise UserError(f"{name} must hold one finite number for each seed.")
    return scores
