"""Chooses which of a user's combinations to hold out, and finds the objects that may show one. Imports no JAX."""

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT
from ctd_jax.data.splits import LEAST_PHRASES, quota
from ctd_jax.data.stratification import stratify

UNUSED = -1
PART_WORDS = 2**20  # Of the bit sets that are compared at once.


def choose_phrases(phrases: np.ndarray, counts: np.ndarray, keep_given: bool) -> np.ndarray:
    """Returns the index of each phrase's split, or `UNUSED` for one that can be neither trained on nor held out.

    Phrases that training lacks anyway are held out first. The others are taken evenly from all concepts, and each
    concept keeps half of its training objects. It keeps fewer only so that a split gets two phrases, and never none.

    Args:
        phrases: `[phrases, width]` concept ids, in a random order.
        counts: `[phrases, splits]`, how many objects each split could show of each phrase.
        keep_given: a split that has two phrases which training lacks takes no more from training.
    """
    remaining = np.zeros(phrases.max(initial=NO_CONCEPT) + 2, np.int64)
    for column in phrases.T:
        np.add.at(remaining, column, counts[:, 0])
    owners = _lacking_in_training(phrases, counts, remaining)
    wanted = {
        home: 0 if keep_given and (owners == home).sum() >= LEAST_PHRASES else quota(len(phrases)) for home in (2, 1)
    }

    common = counts[:, 0] * (owners == 0).sum() > 2 * counts[:, 0].sum()  # Training would lose too many objects.
    allowed = (counts > 0) & ((owners == 0) & ~common)[:, None]
    allowed[:, 0] = True
    proposed = stratify(phrases, np.arange(len(phrases)), allowed, (1, 2))

    half = (remaining + 1) // 2
    one = np.ones_like(half)
    for most, floor in ((1, half), (1, one), (LEAST_PHRASES, half), (LEAST_PHRASES, one), (len(phrases), half)):
        for home in (2, 1):
            missing = min(most, wanted[home]) - (owners == home).sum()
            ranked = np.lexsort((proposed != 0, proposed != home, common))
            for row in ranked[((owners == 0) & (counts[:, home] > 0))[ranked]]:
                if missing <= 0:
                    break
                concepts = phrases[row][phrases[row] != NO_CONCEPT]
                if (remaining[concepts] - counts[row, 0] >= floor[concepts]).all():
                    remaining[concepts] -= counts[row, 0]
                    owners[row] = home
                    missing -= 1
    if (owners == 1).sum() == 1:  # Phrases are so few that test does with one as well.
        owners[np.flatnonzero((owners == 2) & (counts[:, 0] > 0))[1:]] = 0
    return owners


def _lacking_in_training(phrases: np.ndarray, counts: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Gives each such phrase to a split that has it, if training has its concepts. Validation and test take turns."""
    owners = np.where(counts[:, 0] > 0, 0, UNUSED)
    new = (counts[:, 0] == 0) & ((trained[phrases] > 0) | (phrases == NO_CONCEPT)).all(axis=1)
    in_both = new & (counts[:, 1:] > 0).all(axis=1)
    owners[new & (counts[:, 1] > 0)] = 1
    owners[new & (counts[:, 2] > 0) & ~(in_both & (in_both.cumsum() % 2 == 0))] = 2
    return owners


def may_be(objects: np.ndarray, absent: dict[int, np.ndarray], phrases: np.ndarray) -> np.ndarray:
    """Marks the partly labelled `objects` that could be one of `phrases`, were their empty cells filled in.

    `absent` marks, for each tag, the objects that are known to lack it.

    >>> may_be(np.array([[0, -1], [1, -1], [-1, 2]]), {}, np.array([[0, 2]])).tolist()
    [True, False, True]
    """
    concepts = max(objects.max(initial=NO_CONCEPT), phrases.max(initial=NO_CONCEPT), *absent) + 1
    marks = np.zeros((concepts + 1, -(-len(phrases) // 64) * 64), bool)
    marks[phrases, np.arange(len(phrases))[:, None]] = True
    marks[NO_CONCEPT, : len(phrases)] = True
    having = np.packbits(marks, axis=1).view(np.uint64)  # For each concept, a bit for each phrase.

    possible = np.zeros(len(objects), bool)
    step = PART_WORDS // max(1, having.shape[1])
    for start in range(0, len(objects), step):
        part = slice(start, start + step)
        fitting = np.tile(having[NO_CONCEPT], (len(objects[part]), 1))
        for column in objects[part].T:
            fitting &= having[column]
        for tag, lacking in absent.items():
            fitting[lacking[part]] &= ~having[tag]
        possible[part] = fitting.any(axis=1)
    return possible
