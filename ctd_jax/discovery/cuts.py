"""Searches for cuts: hyperplanes that pass through a gap in whitened points, with a concept on one side."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

SEARCH_STEPS, POLISH_STEPS = 12, 16


class Cuts(NamedTuple):
    """`sides` is `[cuts, objects]`, and marks the smaller side of each cut. `crispness` is `[cuts]`."""

    sides: np.ndarray
    crispness: np.ndarray


def crispness(points: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Returns how well a line predicts each side: 1 if perfectly, and 0 if no better than for a slice of a Gaussian.

    >>> crispness(np.array([[-1.0], [-1.0], [1.0], [1.0]]), np.array([[0, 0, 1, 1], [0, 1, 0, 1]])).round(2).tolist()
    [1.0, -1.75]
    """
    shares, moments = _moments(points, sides)
    explained, by_chance = (
        variance / (shares * (1 - shares)) for variance in ((moments**2).sum(axis=1), _density_at_quantile(shares) ** 2)
    )
    return (explained - by_chance) / (1 - by_chance)


def search(
    points: np.ndarray, guide: np.ndarray, variances: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> Cuts:
    """Searches for cuts from random starts.

    A cut starts with the objects that lie furthest towards a random one. It first moves within `guide`, using a random
    number of leading components, since a concept is easier to find in few. It then settles within `points`, using all.

    Args:
        points: `[objects, components]` whitened features.
        guide: the points, or what is still unexplained of them.
        variances: `[components]`, before whitening.
        shares: `[cuts]`, the share of the objects with which each cut starts.
        rng: draws the starts.

    Returns:
        One cut for each start.
    """
    points, guide = points.astype(np.float32), guide.astype(np.float32)
    ranks = (len(variances) ** rng.uniform(0.5, 1, len(shares))).astype(int) - 1
    weights = (variances / (variances + variances[ranks, None])).astype(np.float32)
    projections = (guide[rng.integers(len(guide), size=len(shares))] * weights) @ guide.T
    sides = projections > (projections.std(axis=1) * norm.isf(shares))[:, None]
    for _ in range(SEARCH_STEPS):
        sides = _two_means_step(guide, sides, weights)
    return settled(points, sides)


def halves(noise: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Halves each of `[groups, objects]` along the first principal component of its `noise`. Returns both sides."""
    sides = []
    for group in groups:
        along = noise @ np.linalg.eigh(noise[group].T @ noise[group])[1][:, -1]
        sides += [group & (along > 0), group & (along <= 0)]
    return np.array(sides, bool).reshape(-1, len(noise))


def settled(points: np.ndarray, sides: np.ndarray) -> Cuts:
    """Moves each cut into the gap that is next to it."""
    points = points.astype(np.float32)
    for _ in range(POLISH_STEPS):
        sides = _two_means_step(points, sides, np.float32(1))
    sides ^= sides.mean(axis=1, keepdims=True) > 0.5
    return Cuts(sides, crispness(points, sides))


def _two_means_step(points: np.ndarray, sides: np.ndarray, weights: np.ndarray | np.floating) -> np.ndarray:
    """One step of 2-means: each cut goes half-way between the means of its sides."""
    shares, moments = _moments(points, sides)
    normals = moments * weights
    return normals @ points.T > ((normals * moments).sum(axis=1) * (1 / shares - 1 / (1 - shares)) / 2)[:, None]


def _moments(points: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indicators, least = sides.astype(points.dtype), 1 / len(points)
    return indicators.mean(axis=1).clip(least, 1 - least), indicators @ points / len(points)


def _density_at_quantile(shares: np.ndarray) -> np.ndarray:
    return norm.pdf(norm.ppf(shares))
