"""The three splits, and how the built-in worlds fill them. `partition` splits a user's data. Imports no JAX."""

from typing import TypeAlias

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, ConceptIds
from ctd_jax.data.kinds import count_concepts, find_rows, number_rows

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(len(SPLITS))
HELD_OUT_SHARE = 0.1  # Of the phrases, for validation and again for test.
LEAST_PHRASES = 2  # Per split: one to ask for, and one to distract.
LEFT_OUT = -1  # In place of a split, for an object that is in none.

Phrases: TypeAlias = dict[str, ConceptIds]  # Each split's [phrases, length] concept ids.
SplitIds: TypeAlias = np.ndarray  # [n], an index into SPLITS for each object or phrase, or -1 for none.


def padded(phrases: ConceptIds, width: int) -> ConceptIds:
    missing = width - phrases.shape[1]
    return np.pad(phrases, ((0, 0), (0, missing)), constant_values=NO_CONCEPT) if missing else phrases


def assign_splits(objects: ConceptIds, phrases: Phrases, cycle: tuple[int, ...], seed: int) -> SplitIds:
    """Assigns each object to one split.

    Args:
        objects: `[objects, attributes]` concept ids.
        phrases: each split's phrases. An object with a held-out phrase goes to that phrase's split.
        cycle: the splits that the other objects of each combination go to, in turn.
        seed: shuffles the objects.

    Returns:
        `[objects]` indices into `SPLITS`.
    """
    shuffled = np.random.default_rng(seed).permutation(len(objects))
    combinations, lengths = number_rows(objects)[0], (objects != NO_CONCEPT).sum(axis=1)
    split_ids = np.empty(len(objects), np.int32)
    split_ids[shuffled[np.lexsort((combinations[shuffled], lengths[shuffled]))]] = np.resize(cycle, len(objects))
    for split in (VALIDATION, TEST):
        split_ids[find_rows(objects, padded(phrases[SPLITS[split]], objects.shape[1])) >= 0] = split
    return split_ids


def hold_out(phrases: ConceptIds, seed: int, count: int = 0) -> Phrases:
    """Holds out random phrases of a generated world, but never the last training phrase that has a concept.

    Args:
        phrases: `[phrases, length]` concept ids.
        seed: fixes the choice.
        count: how many validation and test get together. By default each gets a tenth.

    Returns:
        Each split's phrases.
    """
    shuffled = np.random.default_rng(seed).permutation(phrases)
    remaining, wanted = count_concepts(phrases), count or 2 * held_out_count(len(phrases))
    held: list[int] = []
    for row, phrase in enumerate(shuffled):
        if len(held) >= wanted:
            break
        if (remaining[concepts := phrase[phrase != NO_CONCEPT]] > 1).all():
            remaining[concepts] -= 1
            held.append(row)
    held = held[: len(held) // 2 * 2]
    return {"train": np.delete(shuffled, held, axis=0), "validation": shuffled[held[::2]], "test": shuffled[held[1::2]]}


def held_out_count(phrases: int) -> int:
    """Returns how many of so many phrases validation holds out. Test holds out as many."""
    return max(LEAST_PHRASES, round(HELD_OUT_SHARE * phrases))
