"""Searches for cuts: hyperplanes that pass through a gap in whitened points, with a concept on one side."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

SEARCH_STEPS, POLISH_STEPS = 12, 16


class Cuts(NamedTuple):
    """`sides` is `[cuts, objects]`, and marks the smaller side of each."""

    sides: np.ndarray
    crispness: np.ndarray


def crispness(points: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Returns how well a line predicts each side: 1 if perfectly, and 0 if no better than for a slice of a Gaussian.

    >>> crispness(np.array([[-1.0], [-1.0], [1.0], [1.0]]), np.array([[0, 0, 1, 1], [0, 1, 0, 1]])).round(2).tolist()
    [1.0, -1.75]
    """
    shares, pulls = _moments(points, sides)
    explained, by_chance = (own / (shares * (1 - shares)) for own in ((pulls**2).sum(axis=1), _bell(shares) ** 2))
    return (explained - by_chance) / (1 - by_chance)


def search(
    points: np.ndarray, guide: np.ndarray, variances: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> Cuts:
    """Starts a cut for each of `shares`: that share of the objects, which lie furthest towards a random one.

    A cut first moves among `guide`, which is the points or what is unexplained of them, and heeds only a random number
    of leading components, since a concept is easier to stumble on in few. It then settles among `points`, in all.
    """
    points, guide = points.astype(np.float32), guide.astype(np.float32)
    ranks = (len(variances) ** rng.uniform(0.5, 1, len(shares))).astype(int) - 1
    heeded = (variances / (variances + variances[ranks, None])).astype(np.float32)
    reach = (guide[rng.integers(len(guide), size=len(shares))] * heeded) @ guide.T
    sides = reach > (reach.std(axis=1) * norm.isf(shares))[:, None]
    for _ in range(SEARCH_STEPS):
        sides = _moved(guide, sides, heeded)
    return settled(points, sides)


def halves(noise: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Returns both halves of each of `[groups, objects]`, across the line along which its `noise` spreads most."""
    sides = []
    for group in groups:
        along = noise @ np.linalg.eigh(noise[group].T @ noise[group])[1][:, -1]
        sides += [group & (along > 0), group & (along <= 0)]
    return np.array(sides, bool).reshape(-1, len(noise))


def settled(points: np.ndarray, sides: np.ndarray) -> Cuts:
    """Moves each cut into the gap that is next to it."""
    points = points.astype(np.float32)
    for _ in range(POLISH_STEPS):
        sides = _moved(points, sides, np.float32(1))
    sides ^= sides.mean(axis=1, keepdims=True) > 0.5
    return Cuts(sides, crispness(points, sides))


def _moved(points: np.ndarray, sides: np.ndarray, weights: np.ndarray | np.floating) -> np.ndarray:
    """One step of 2-means: each cut goes half-way between the means of its sides."""
    shares, pulls = _moments(points, sides)
    normals = pulls * weights
    return normals @ points.T > ((normals * pulls).sum(axis=1) * (1 / shares - 1 / (1 - shares)) / 2)[:, None]


def _moments(points: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    marks, least = sides.astype(points.dtype), 1 / len(points)
    return marks.mean(axis=1).clip(least, 1 - least), marks @ points / len(points)


def _bell(shares: np.ndarray) -> np.ndarray:
    return norm.pdf(norm.ppf(shares))
