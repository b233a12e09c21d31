"""Splits objects so that every concept has the same share in each split. Imports no JAX."""

from collections.abc import Collection

import numpy as np

from ctd_jax.data.concepts import ConceptIds
from ctd_jax.data.kinds import count_concepts
from ctd_jax.data.splits import SplitIds

CYCLE = np.array([0, 0, 0, 0, 2, 0, 0, 0, 0, 1])  # Of every ten objects, one validates and one tests.
BALANCED_UNITS = 10_000  # Those with the rarest concepts. The rest are so common that taking turns is even enough.


def stratify(objects: ConceptIds, units: np.ndarray, allowed: np.ndarray, filled: Collection[int]) -> SplitIds:
    """Assigns units to splits. A unit is one object, or several that must stay together.

    Each unit in turn joins the split that is furthest behind its share of that unit's concepts.

    Args:
        objects: `[objects, width]` concept ids.
        units: `[objects]`, each one's unit. Units are numbered from 0, in the order in which to take equally rare ones.
        allowed: `[units, splits]`, true where a unit may go. Every unit may train.
        filled: the splits that are to get a tenth each. Training gets the rest.

    Returns:
        `[units]` indices into `SPLITS`.

    >>> objects = np.repeat([[0], [1]], 10, axis=0)
    >>> split_ids = stratify(objects, np.arange(20), np.ones((20, 3), bool), (1, 2))
    >>> np.bincount(split_ids[:10]).tolist(), np.bincount(split_ids[10:]).tolist()
    ([8, 1, 1], [8, 1, 1])
    """
    cycle = np.where(np.isin(CYCLE, list(filled)), CYCLE, 0)
    allowed = allowed & np.isin(np.arange(3), cycle)
    # The last entry, which padding indexes, counts all objects.
    totals = np.append(count_concepts(objects), len(objects))
    rarity = np.full(len(allowed), len(objects))
    for column in objects.T:
        np.minimum.at(rarity, units, totals[column])
    order = np.argsort(rarity, kind="stable")

    split_ids = np.empty(len(allowed), np.int32)
    split_ids[order] = np.resize(cycle, len(order))
    split_ids[~allowed[np.arange(len(split_ids)), split_ids]] = 0

    balanced = order[:BALANCED_UNITS]
    shares = np.bincount(cycle, minlength=3)[:, None] / len(cycle)
    deficits = np.zeros((3, len(totals)))
    for unit, counts in zip(balanced, _concept_counts(objects, units, balanced, len(totals)), strict=True):
        present = np.flatnonzero(counts)
        deficits[:, present] += shares * counts[present]
        need = (deficits[:, present] * (counts[present] / np.sqrt(totals[present]))).sum(axis=1).round(9)
        split_ids[unit] = 2 - np.where(allowed[unit], need, -np.inf)[::-1].argmax()  # A tie goes to the later split.
        deficits[split_ids[unit], present] -= counts[present]
    return split_ids


def _concept_counts(objects: np.ndarray, units: np.ndarray, chosen: np.ndarray, size: int) -> np.ndarray:
    """Returns `[chosen, size]`: how many objects of each chosen unit have each concept, and last their number."""
    places = np.full(units.max(initial=-1) + 1, -1)
    places[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(places[units] >= 0)
    counts = np.zeros((len(chosen), size), np.int32)
    for column in objects.T:
        np.add.at(counts, (places[units[rows]], column[rows]), 1)
    counts[:, -1] = np.bincount(places[units[rows]], minlength=len(chosen))
    return counts
