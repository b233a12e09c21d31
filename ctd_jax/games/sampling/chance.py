"""What a receiver can score with no message at all.

It can beat a uniform guess in two ways. First, no distractor has the phrase, so a receiver that always picks one
concept wins every round that asks for it. Second, every phrase is asked for equally often, while distractors are any
objects. So an object with many concepts, or with rare ones, is more often the target.
"""

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, ConceptIds
from ctd_jax.data.kinds import count_concepts

STANDARD_ERRORS = 2  # A smaller gain over a guess is put down to chance.
TIE_BREAKS = 32  # Random orders in which a receiver may favour the concepts.
MAX_CELLS = 10**6  # Of the candidates' concepts. Rounds past this are not looked at.


def chance_accuracy(objects: ConceptIds, trained: np.ndarray, candidates: np.ndarray) -> float:
    """Estimates how often a receiver can pick the target without a message.

    The receiver knows only how common each concept is in training. It uses the best of a few heuristics, and breaks
    ties by a random ranking of the concepts.

    Args:
        objects: `[objects, attributes]` concept ids.
        trained: the ids of the objects that training shows.
        candidates: `[rounds, candidates]` object ids, with the target first.

    Returns:
        That accuracy, or `1 / candidates` if it is not significantly higher.
    """
    concepts = _concepts_of(objects, candidates)
    favourites = [scores == scores.max(axis=1, keepdims=True) for scores in _preferences(objects, trained, concepts)]
    rng, wins = np.random.default_rng(0), np.zeros(len(favourites))
    by_attribute, favoured = np.ascontiguousarray(concepts.T), np.stack(favourites).swapaxes(1, 2).copy()
    for _ in range(TIE_BREAKS):  # Rounds are the last axis, along which NumPy is quickest.
        tie_break = np.append(0.5 ** rng.permutation(objects.max() + 1), 0).take(by_attribute).sum(axis=0)
        scores = np.where(favoured, tie_break, -1)
        best = scores == scores.max(axis=1, keepdims=True)
        wins += np.mean(best[:, 0] / best.sum(axis=1), axis=1)
    return _if_significant(float(wins.max() / TIE_BREAKS), 1 / candidates.shape[1], len(concepts))


def chance_binary_accuracy(objects: ConceptIds, trained: np.ndarray, candidates: np.ndarray) -> float:
    """Does what `chance_accuracy` does, for a receiver that says of each candidate whether it is a target."""

    def accuracy(scores: np.ndarray) -> float:
        thresholds = np.unique(scores[:, 0])
        targets, distractors = (np.sort(part, axis=None) for part in (scores[:, 0], scores[:, 1:]))
        missed = np.searchsorted(targets, thresholds) / len(targets)
        refused = np.searchsorted(distractors, thresholds) / len(distractors)
        return float(np.max(1 - missed + refused) / 2)

    concepts = _concepts_of(objects, candidates)
    return _if_significant(max(map(accuracy, _preferences(objects, trained, concepts))), 0.5, len(concepts))


def _concepts_of(objects: ConceptIds, candidates: np.ndarray) -> np.ndarray:
    rounds = max(100, MAX_CELLS // (candidates.shape[1] * objects.shape[1]))
    return np.sort(objects[candidates[:rounds]])


def _preferences(objects: ConceptIds, trained: np.ndarray, concepts: np.ndarray) -> list[np.ndarray]:
    """Returns ways to score the candidates: all alike, by how rare their concepts are, by how many, and by how few."""
    counts = count_concepts(objects[trained], objects.max() + 1)
    rarity = np.append(np.where(counts > 0, 1 / counts.clip(1), 0), 0)
    numbers = (concepts != NO_CONCEPT).sum(axis=-1)
    return [np.zeros_like(numbers), rarity[concepts].sum(axis=-1), numbers, -numbers]


def _if_significant(measured: float, guess: float, rounds: int) -> float:
    return measured if measured > guess + STANDARD_ERRORS * np.sqrt(guess * (1 - guess) / rounds) else guess
