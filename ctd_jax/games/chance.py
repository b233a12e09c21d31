"""What a receiver can score with no message at all.

Every phrase is asked for equally often, while distractors are any objects. So an object with many concepts, or with
rare ones, is more often the target, and a receiver that prefers such objects beats a guess.
"""

import numpy as np

from ctd_jax.concepts import NO_CONCEPT
from ctd_jax.worlds.kinds import count_concepts

STANDARD_ERRORS = 2  # A smaller gain over a guess is the luck of these rounds.


def chance_accuracy(objects: np.ndarray, trained: np.ndarray, candidates: np.ndarray) -> float:
    """Returns the best accuracy without a message on `[rounds, candidates]` objects, of which the first is the target.

    The receiver knows only how common each concept is among the `trained` rows of `objects`. It breaks ties at random.
    """

    def accuracy(scores: np.ndarray) -> float:
        best = scores == scores.max(axis=1, keepdims=True)
        return float(np.mean(best[:, 0] / best.sum(axis=1)))

    measured = max(map(accuracy, _preferences(objects, trained, candidates)))
    return _beyond_luck(measured, 1 / candidates.shape[1], len(candidates))


def chance_binary_accuracy(objects: np.ndarray, trained: np.ndarray, candidates: np.ndarray) -> float:
    """Is `chance_accuracy` for a receiver that says of each candidate whether it is a target."""

    def accuracy(scores: np.ndarray) -> float:
        thresholds = np.unique(scores[:, 0])
        targets, distractors = (np.sort(part, axis=None) for part in (scores[:, 0], scores[:, 1:]))
        missed = np.searchsorted(targets, thresholds) / len(targets)
        refused = np.searchsorted(distractors, thresholds) / len(distractors)
        return float(np.max(1 - missed + refused) / 2)

    return _beyond_luck(max(map(accuracy, _preferences(objects, trained, candidates))), 0.5, len(candidates))


def _preferences(objects: np.ndarray, trained: np.ndarray, candidates: np.ndarray) -> list[np.ndarray]:
    """Returns three ways to score the candidates: by how rare their concepts are, by how many, and by how few."""
    concepts, counts = objects[candidates], count_concepts(objects[trained], objects.max() + 1)
    rarity = np.append(np.where(counts > 0, 1 / counts.clip(1), 0), 0)
    numbers = (concepts != NO_CONCEPT).sum(axis=-1)
    return [rarity[np.sort(concepts)].sum(axis=-1), numbers, -numbers]


def _beyond_luck(measured: float, guess: float, rounds: int) -> float:
    return measured if measured > guess + STANDARD_ERRORS * np.sqrt(guess * (1 - guess) / rounds) else guess
