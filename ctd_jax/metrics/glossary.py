"""A sender's word for each concept, and how far to trust that word about a single object.

`evidence` is `[objects, words]`: how near each object is to each word. `labels` is `[objects, concepts]`: 1 where an
object has the concept, 0 where it lacks it, and -1 where that is unknown.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from ctd_jax.data.concepts import VALUE, Attribute

NO_WORD = -1
ENOUGH = 10  # Validation objects with a tag, and without it. A tag with fewer is calibrated on training objects too.
STEEPEST = 200.0
NEWTON_STEPS = 30


class Labelled(NamedTuple):
    evidence: np.ndarray
    labels: np.ndarray


class Glossary(NamedTuple):
    """A concept's log-odds are its slope times the evidence for its word, plus its shift."""

    words: Sequence[int]
    slopes: Sequence[float]
    shifts: Sequence[float]

    def confidences(self, evidence: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
        """Returns `[objects, concepts]` chances. Those of the values of one attribute sum to 1."""
        odds = _of_concepts(evidence, self.words) * self.slopes + self.shifts
        chances = expit(odds)
        for _, kind, concepts in attributes:
            if kind == VALUE:
                chances[:, concepts] = softmax(odds[:, concepts], axis=1)
        return chances * (np.array(self.words) != NO_WORD)


def named(confidences: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
    """Marks the likeliest value of each attribute, and each tag that is likelier than not.

    >>> named(np.array([[0.4, 0.3, 0.3, 0.4]]), [Attribute("size", "value", [0, 1, 2])]).tolist()
    [[True, False, False, False]]
    """
    marks = confidences > 0.5
    for _, kind, concepts in attributes:
        if kind == VALUE:
            own = confidences[:, concepts]
            marks[:, concepts] = (np.arange(len(concepts)) == own.argmax(axis=1, keepdims=True)) & (own > 0)
    return marks


def fit_glossary(training: Labelled, validation: Labelled, attributes: Sequence[Attribute]) -> Glossary:
    """Matches words with concepts on training objects, and calibrates on validation objects.

    An attribute's values share one slope and have no shift, so calibrating never changes which of them is named.
    """
    words = _matched(training)
    slopes, shifts = np.zeros(len(words)), np.zeros(len(words))
    held = Labelled(_of_concepts(validation.evidence, words), validation.labels)
    both = Labelled(*map(np.vstack, zip(held, (_of_concepts(training.evidence, words), training.labels), strict=True)))
    for _, kind, concepts in attributes:
        for own in [concepts] if kind == VALUE else [[concept] for concept in concepts]:
            enough = min((held.labels[:, own] == label).sum() for label in (0, 1)) >= ENOUGH
            evidence, labels = (part[:, own] for part in (held if enough else both))
            evidence, labels = (part[labels[:, 0] >= 0].astype(float) for part in (evidence, labels))
            if len(labels):
                slopes[own], shifts[own] = (_slope(evidence, labels), 0) if kind == VALUE else _platt(evidence, labels)
    return Glossary(words.tolist(), slopes.round(4).tolist(), shifts.round(4).tolist())


def _of_concepts(evidence: np.ndarray, words: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.where(np.array(words) == NO_WORD, -1.0, evidence[:, words])


def _matched(seen: Labelled) -> np.ndarray:
    """Gives each concept a word of its own, so that words are as much nearer to those who have theirs as can be."""
    has, lacks = ((seen.labels == label) / np.maximum((seen.labels == label).sum(axis=0), 1) for label in (1, 0))
    taught, used = np.flatnonzero(has.any(axis=0)), np.flatnonzero(seen.evidence.any(axis=0))
    concepts, columns = linear_sum_assignment((has - lacks).T[taught] @ seen.evidence[:, used], maximize=True)
    words = np.full(seen.labels.shape[1], NO_WORD)
    words[taught[concepts]] = used[columns]
    return words


def _slope(evidence: np.ndarray, labels: np.ndarray) -> float:
    """One object in the labels is taken to be wrong, or else a flawless sample would make the sender certain."""
    targets = (labels * len(labels) + 1 / labels.shape[1]) / (len(labels) + 1)
    return minimize_scalar(
        lambda slope: -np.sum(targets * log_softmax(slope * evidence, axis=1)), bounds=(0.01, STEEPEST)
    ).x


def _platt(evidence: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the slope and the shift of Platt's (1999) scaling."""
    present, absent = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels[:, 0], (present + 1) / (present + 2), 1 / (absent + 2))
    inputs, line = np.hstack([evidence, np.ones_like(evidence)]), np.zeros(2)
    for _ in range(NEWTON_STEPS):
        chances = expit(inputs @ line)
        line -= np.linalg.solve(
            (inputs.T * chances * (1 - chances)) @ inputs + 1e-6 * np.eye(2), inputs.T @ (chances - targets)
        )
    return line
