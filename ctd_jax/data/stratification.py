"""Splits objects so that every concept has the same share in each split. Imports no JAX."""

from collections.abc import Collection

import numpy as np

from ctd_jax.data.kinds import count_concepts

CYCLE = np.array([0, 0, 0, 0, 2, 0, 0, 0, 0, 1])  # Of every ten objects, one validates and one tests.
BALANCED_UNITS = 10_000  # Those with the rarest concepts. The rest are so common that taking turns is even enough.


def stratify(objects: np.ndarray, units: np.ndarray, allowed: np.ndarray, filled: Collection[int]) -> np.ndarray:
    """Returns the index of each unit's split. A unit is one object, or several that must stay together.

    Each unit in turn joins the split that is furthest behind its share of that unit's concepts.

    Args:
        objects: `[objects, width]` concept ids.
        units: each object's unit. They are numbered from 0, in the order in which to take equally rare ones.
        allowed: `[units, splits]`, true where a unit may go. Every unit may train.
        filled: the splits that are to get a tenth each. Training gets the rest.

    >>> objects = np.repeat([[0], [1]], 10, axis=0)
    >>> homes = stratify(objects, np.arange(20), np.ones((20, 3), bool), (1, 2))
    >>> np.bincount(homes[:10]).tolist(), np.bincount(homes[10:]).tolist()
    ([8, 1, 1], [8, 1, 1])
    """
    cycle = np.where(np.isin(CYCLE, list(filled)), CYCLE, 0)
    allowed = allowed & np.isin(np.arange(3), cycle)
    totals = np.append(count_concepts(objects), len(objects))  # The last tally, which padding indexes, is of all.
    rarity = np.full(len(allowed), len(objects))
    for column in objects.T:
        np.minimum.at(rarity, units, totals[column])
    order = np.argsort(rarity, kind="stable")

    homes = np.empty(len(allowed), np.int32)
    homes[order] = np.resize(cycle, len(order))
    homes[~allowed[np.arange(len(homes)), homes]] = 0

    balanced = order[:BALANCED_UNITS]
    shares = np.bincount(cycle, minlength=3)[:, None] / len(cycle)
    behind = np.zeros((3, len(totals)))
    for unit, tally in zip(balanced, _tallies(objects, units, balanced, len(totals)), strict=True):
        held = np.flatnonzero(tally)
        behind[:, held] += shares * tally[held]
        need = (behind[:, held] * (tally[held] / np.sqrt(totals[held]))).sum(axis=1).round(9)
        homes[unit] = 2 - np.where(allowed[unit], need, -np.inf)[::-1].argmax()  # A tie goes to the later split.
        behind[homes[unit], held] -= tally[held]
    return homes


def _tallies(objects: np.ndarray, units: np.ndarray, chosen: np.ndarray, size: int) -> np.ndarray:
    """Returns `[chosen, size]`: how many objects of each chosen unit have each concept, and last their number."""
    places = np.full(units.max(initial=-1) + 1, -1)
    places[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(places[units] >= 0)
    tallies = np.zeros((len(chosen), size), np.int32)
    for column in objects.T:
        np.add.at(tallies, (places[units[rows]], column[rows]), 1)
    tallies[:, -1] = np.bincount(places[units[rows]], minlength=len(chosen))
    return tallies
