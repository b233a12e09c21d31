"""A first guess at the attributes: binary sparse coding finds units, and those that exclude each other are grouped."""

import numpy as np

from ctd_jax.discovery.additive import LEAST_NOISE, Values, renumbered
from ctd_jax.discovery.information import entropy, shared_information
from ctd_jax.discovery.merit import Merit

STEPS, SWEEPS = 50, 2
RIDGE = 1e-4
SHARES = 1e-3, 0.6  # The range of a unit's prior.
LEAST_OBJECTS = 3  # Of a unit that is kept.
MAX_OVERLAP = 0.35  # Units exclude each other if they occur together less than this share of what chance gives.
MAX_SHARED = 0.25  # The share of a group's entropy that a better group may give away.


def sparse_code(points: np.ndarray, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Fits points as sums of a few vectors, plus isotropic noise, by mean-field EM. Each vector is a unit's.

    Args:
        points: `[objects, components]`, with mean 0 and a mean variance of 1.
        count: the number of units.
        length: about how many are on in one object.
        rng: picks the objects at which the units start.

    Returns:
        `[units, objects]`, whether a unit is on.
    """
    vectors, noise = points[rng.choice(len(points), count, replace=False)] / length, 1.0
    beliefs = np.full((count, len(points)), min(length / count / 2, 0.3), np.float32)
    shares = beliefs.mean(axis=1)
    for _ in range(STEPS):
        overlaps, priors = vectors @ vectors.T / noise, shares.clip(*SHARES)
        biases = np.log(priors / (1 - priors)) - np.diag(overlaps) / 2 + overlaps @ priors
        evidence = (vectors / noise) @ points.T + biases[:, None]
        np.fill_diagonal(overlaps, 0)
        for _ in range(SWEEPS):  # All units move at once, so only half-way. This tanh is a sigmoid, and faster.
            beliefs = beliefs / 2 + (1 + np.tanh((evidence - overlaps @ beliefs) / 2)) / 4
        shares, together, sums = beliefs.mean(axis=1), beliefs @ beliefs.T / len(points), beliefs @ points / len(points)
        np.fill_diagonal(together, shares + RIDGE)
        vectors = np.linalg.solve(together - np.outer(shares, shares), sums)
        noise = max(1 - float((vectors * sums).sum()) / points.shape[1], LEAST_NOISE)
    return beliefs > 0.5


def grouped(units: np.ndarray, length: int, merit: Merit) -> Values:
    """Makes attributes of units. Each has one more value, for the objects in which none of its units is on.

    Args:
        units: `[units, objects]`, whether a unit is on.
        length: the number of attributes. The best groups are kept, and any that are lacking have a single value.
        merit: ranks the groups.

    Returns:
        `[objects, length]` values.
    """
    units = units ^ (units.mean(axis=1, keepdims=True) > 0.5)
    units = units[units.sum(axis=1) >= LEAST_OBJECTS]
    firsts = [np.vstack([units[group], np.ones(units.shape[1], bool)]).argmax(axis=0) for group in _exclusive(units)]
    columns = [renumbered(first[:, None])[:, 0] for first in firsts]
    kept: list[np.ndarray] = []
    for column in sorted(columns, key=merit.information, reverse=True):
        if all(shared_information(column, other) < MAX_SHARED * min(entropy(column), entropy(other)) for other in kept):
            kept.append(column)
        if len(kept) == length:
            break
    return np.array(kept + [np.zeros(units.shape[1], int)] * (length - len(kept))).T


def _exclusive(units: np.ndarray) -> list[list[int]]:
    """Joins groups of units for as long as some two exclude each other, the most clearly exclusive first."""
    active, groups = units.astype(np.float32), [[number] for number in range(len(units))]
    counts, together = active.sum(axis=1), active @ active.T
    while len(groups) > 1:
        by_chance = np.outer(counts, counts) / units.shape[1]
        lack = np.triu((MAX_OVERLAP * by_chance - together) / np.sqrt(by_chance), 1)
        if lack.max() <= 0:
            break
        first, second = divmod(int(lack.argmax()), len(groups))
        groups[first] += groups.pop(second)
        counts[first] += counts[second]
        together[first] += together[second]
        together[:, first] += together[:, second]
        counts, together = np.delete(counts, second), np.delete(np.delete(together, second, 0), second, 1)
    return groups
