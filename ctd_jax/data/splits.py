"""The three splits, and how the built-in worlds fill them. `partition` splits a user's data. Imports no JAX."""

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.data.kinds import count_concepts, find_rows, number_rows

SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    name: home
    for home, names in enumerate(("0 train training", "1 validation val valid dev", "2 test testing"))
    for name in names.split()
}
HELD_OUT_SHARE = 0.1  # Of the phrases, for validation and again for test.
LEAST_PHRASES = 2  # Per split: one to ask for, and one to distract.
LEFT_OUT = -1  # In place of a split, for an object that is in none.

Phrases = dict[str, np.ndarray]


def padded(phrases: np.ndarray, width: int) -> np.ndarray:
    missing = width - phrases.shape[1]
    return np.pad(phrases, ((0, 0), (0, missing)), constant_values=NO_CONCEPT) if missing else phrases


def deal_homes(objects: np.ndarray, phrases: Phrases, deal: tuple[int, ...], seed: int) -> np.ndarray:
    """Gives each picture one split: its phrase's if that is held out, or else the next in `deal`, kind by kind."""
    shuffled = np.random.default_rng(seed).permutation(len(objects))
    kinds, lengths = number_rows(objects)[0], (objects != NO_CONCEPT).sum(axis=1)
    homes = np.empty(len(objects), np.int32)
    homes[shuffled[np.lexsort((kinds[shuffled], lengths[shuffled]))]] = np.resize(deal, len(objects))
    for home in (1, 2):
        homes[find_rows(objects, padded(phrases[SPLITS[home]], objects.shape[1])) >= 0] = home
    return homes


def hold_out(phrases: np.ndarray, seed: int, count: int = 0) -> Phrases:
    """Holds out random phrases of a generated world, but never the last that would teach a concept.

    Validation and test share `count` of them, or by default have a tenth each.
    """
    shuffled = np.random.default_rng(seed).permutation(phrases)
    remaining, wanted = count_concepts(phrases), count or 2 * quota(len(phrases))
    held: list[int] = []
    for row, phrase in enumerate(shuffled):
        if len(held) >= wanted:
            break
        if (remaining[concepts := phrase[phrase != NO_CONCEPT]] > 1).all():
            remaining[concepts] -= 1
            held.append(row)
    held = held[: len(held) // 2 * 2]
    return {"train": np.delete(shuffled, held, axis=0), "validation": shuffled[held[::2]], "test": shuffled[held[1::2]]}


def quota(phrases: int) -> int:
    """Returns how many of so many phrases validation holds out. Test holds out as many."""
    return max(LEAST_PHRASES, round(HELD_OUT_SHARE * phrases))
