"""Chooses which of a user's combinations to hold out, and finds the objects that may show one. Imports no JAX."""

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, ConceptIds
from ctd_jax.data.splits import LEAST_PHRASES, TEST, TRAIN, VALIDATION, SplitIds, held_out_count
from ctd_jax.data.stratification import stratify

UNUSED = -1
BLOCK_SIZE = 2**20  # The number of 64-bit words of bit sets that are compared at once.


def choose_phrases(phrases: ConceptIds, counts: np.ndarray, keep_given: bool) -> SplitIds:
    """Chooses the phrases to hold out for validation and test.

    Phrases that training lacks anyway are held out first. The others are taken evenly from all concepts, and each
    concept keeps half of its training objects. It keeps fewer only so that a split gets two phrases, and never none.

    Args:
        phrases: `[phrases, width]` concept ids, in a random order.
        counts: `[phrases, splits]`, how many objects each split could show of each phrase.
        keep_given: if true, a split that has two phrases which training lacks takes no more from training.

    Returns:
        `[phrases]`, each one's split, or `UNUSED` for one that can be neither trained on nor held out.
    """
    remaining = np.zeros(phrases.max(initial=NO_CONCEPT) + 2, np.int64)
    for column in phrases.T:
        np.add.at(remaining, column, counts[:, TRAIN])
    phrase_splits = _lacking_in_training(phrases, counts, remaining)
    wanted = {
        split: 0 if keep_given and (phrase_splits == split).sum() >= LEAST_PHRASES else held_out_count(len(phrases))
        for split in (TEST, VALIDATION)
    }

    # Holding out a common phrase would cost training too many objects.
    common = counts[:, TRAIN] * (phrase_splits == TRAIN).sum() > 2 * counts[:, TRAIN].sum()
    allowed = (counts > 0) & ((phrase_splits == TRAIN) & ~common)[:, None]
    allowed[:, TRAIN] = True
    proposed = stratify(phrases, np.arange(len(phrases)), allowed, (VALIDATION, TEST))

    # Each pass lets a split have up to `most` phrases, while each concept keeps `floor` training objects.
    half = (remaining + 1) // 2
    ones = np.ones_like(half)
    for most, floor in ((1, half), (1, ones), (LEAST_PHRASES, half), (LEAST_PHRASES, ones), (len(phrases), half)):
        for split in (TEST, VALIDATION):
            missing = min(most, wanted[split]) - (phrase_splits == split).sum()
            ranked = np.lexsort((proposed != TRAIN, proposed != split, common))
            for row in ranked[((phrase_splits == TRAIN) & (counts[:, split] > 0))[ranked]]:
                if missing <= 0:
                    break
                concepts = phrases[row][phrases[row] != NO_CONCEPT]
                if (remaining[concepts] - counts[row, TRAIN] >= floor[concepts]).all():
                    remaining[concepts] -= counts[row, TRAIN]
                    phrase_splits[row] = split
                    missing -= 1
    if (phrase_splits == VALIDATION).sum() == 1:  # Phrases are so few that test makes do with one as well.
        phrase_splits[np.flatnonzero((phrase_splits == TEST) & (counts[:, TRAIN] > 0))[1:]] = TRAIN
    return phrase_splits


def _lacking_in_training(phrases: ConceptIds, counts: np.ndarray, trained: np.ndarray) -> SplitIds:
    """Holds out the phrases whose concepts, but no objects, are in training. Validation and test take turns."""
    phrase_splits = np.where(counts[:, TRAIN] > 0, TRAIN, UNUSED)
    new = (counts[:, TRAIN] == 0) & ((trained[phrases] > 0) | (phrases == NO_CONCEPT)).all(axis=1)
    in_both = new & (counts[:, VALIDATION:] > 0).all(axis=1)
    phrase_splits[new & (counts[:, VALIDATION] > 0)] = VALIDATION
    phrase_splits[new & (counts[:, TEST] > 0) & ~(in_both & (in_both.cumsum() % 2 == 0))] = TEST
    return phrase_splits


def may_match(objects: ConceptIds, absent: dict[int, np.ndarray], phrases: ConceptIds) -> np.ndarray:
    """Marks the partly labelled `objects` that could be one of `phrases`, were their empty cells filled in.

    `absent` marks, for each tag, the objects that are known to lack it.

    >>> may_match(np.array([[0, -1], [1, -1], [-1, 2]]), {}, np.array([[0, 2]])).tolist()
    [True, False, True]
    """
    concepts = max(objects.max(initial=NO_CONCEPT), phrases.max(initial=NO_CONCEPT), *absent) + 1
    has_concept = np.zeros((concepts + 1, -(-len(phrases) // 64) * 64), bool)
    has_concept[phrases, np.arange(len(phrases))[:, None]] = True
    has_concept[NO_CONCEPT, : len(phrases)] = True
    bitsets = np.packbits(has_concept, axis=1).view(np.uint64)  # For each concept, a bit for each phrase.

    possible = np.zeros(len(objects), bool)
    step = BLOCK_SIZE // max(1, bitsets.shape[1])
    for start in range(0, len(objects), step):
        part = slice(start, start + step)
        fitting = np.tile(bitsets[NO_CONCEPT], (len(objects[part]), 1))
        for column in objects[part].T:
            fitting &= bitsets[column]
        for tag, lacking in absent.items():
            fitting[lacking[part]] &= ~bitsets[tag]
        possible[part] = fitting.any(axis=1)
    return possible
