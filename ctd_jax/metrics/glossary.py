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
MIN_EXAMPLES = 10  # With fewer validation objects that have a tag, or lack it, training objects calibrate it too.
MAX_SLOPE = 200.0
NEWTON_STEPS = 30


class Labelled(NamedTuple):
    evidence: np.ndarray
    labels: np.ndarray


class Glossary(NamedTuple):
    """Each concept's word and calibration. Its log-odds are its slope times its word's evidence, plus its shift."""

    words: Sequence[int]
    slopes: Sequence[float]
    shifts: Sequence[float]

    def confidences(self, evidence: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
        """Returns `[objects, concepts]` probabilities. Those of the values of one attribute sum to 1."""
        log_odds = _of_concepts(evidence, self.words) * self.slopes + self.shifts
        probabilities = expit(log_odds)
        for _, kind, concepts in attributes:
            if kind == VALUE:
                probabilities[:, concepts] = softmax(log_odds[:, concepts], axis=1)
        return probabilities * (np.array(self.words) != NO_WORD)


def named(confidences: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
    """Marks the likeliest value of each attribute, and each tag that is likelier than not.

    >>> named(np.array([[0.4, 0.3, 0.3, 0.4]]), [Attribute("size", "value", [0, 1, 2])]).tolist()
    [[True, False, False, False]]
    """
    chosen = confidences > 0.5
    for _, kind, concepts in attributes:
        if kind == VALUE:
            of_values = confidences[:, concepts]
            chosen[:, concepts] = (np.arange(len(concepts)) == of_values.argmax(axis=1, keepdims=True)) & (
                of_values > 0
            )
    return chosen


def fit_glossary(training: Labelled, validation: Labelled, attributes: Sequence[Attribute]) -> Glossary:
    """Matches words with concepts on training objects, and calibrates their confidences on validation objects.

    An attribute's values share one slope and have no shift, so calibrating never changes which of them is named.

    Args:
        training, validation: each split's `[objects, words]` evidence and `[objects, concepts]` labels.
        attributes: how the concepts are grouped.

    Returns:
        A word, a slope and a shift for each concept. A concept without a word has `NO_WORD`.
    """
    words = _match_words(training)
    slopes, shifts = np.zeros(len(words)), np.zeros(len(words))
    held_out = Labelled(_of_concepts(validation.evidence, words), validation.labels)
    both = Labelled(
        *map(np.vstack, zip(held_out, (_of_concepts(training.evidence, words), training.labels), strict=True))
    )
    for _, kind, concepts in attributes:
        for group in [concepts] if kind == VALUE else [[concept] for concept in concepts]:
            enough = min((held_out.labels[:, group] == label).sum() for label in (0, 1)) >= MIN_EXAMPLES
            evidence, labels = (part[:, group] for part in (held_out if enough else both))
            evidence, labels = (part[labels[:, 0] >= 0].astype(float) for part in (evidence, labels))
            if len(labels):
                slopes[group], shifts[group] = (
                    (_fit_slope(evidence, labels), 0) if kind == VALUE else _fit_platt(evidence, labels)
                )
    return Glossary(words.tolist(), slopes.round(4).tolist(), shifts.round(4).tolist())


def _of_concepts(evidence: np.ndarray, words: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.where(np.array(words) == NO_WORD, -1.0, evidence[:, words])


def _match_words(training: Labelled) -> np.ndarray:
    """Matches concepts one to one with words, to maximise the gap in evidence between objects with and without each."""
    has, lacks = (
        (training.labels == label) / np.maximum((training.labels == label).sum(axis=0), 1) for label in (1, 0)
    )
    taught, used = np.flatnonzero(has.any(axis=0)), np.flatnonzero(training.evidence.any(axis=0))
    concepts, columns = linear_sum_assignment((has - lacks).T[taught] @ training.evidence[:, used], maximize=True)
    words = np.full(training.labels.shape[1], NO_WORD)
    words[taught[concepts]] = used[columns]
    return words


def _fit_slope(evidence: np.ndarray, labels: np.ndarray) -> float:
    """Fits a softmax's slope. Labels are smoothed by one object's worth, so a flawless sample gives no certainty."""
    targets = (labels * len(labels) + 1 / labels.shape[1]) / (len(labels) + 1)
    return minimize_scalar(
        lambda slope: -np.sum(targets * log_softmax(slope * evidence, axis=1)), bounds=(0.01, MAX_SLOPE)
    ).x


def _fit_platt(evidence: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the slope and the shift of Platt's (1999) scaling."""
    present, absent = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels[:, 0], (present + 1) / (present + 2), 1 / (absent + 2))
    inputs, line = np.hstack([evidence, np.ones_like(evidence)]), np.zeros(2)
    for _ in range(NEWTON_STEPS):
        probabilities = expit(inputs @ line)
        line -= np.linalg.solve(
            (inputs.T * probabilities * (1 - probabilities)) @ inputs + 1e-6 * np.eye(2),
            inputs.T @ (probabilities - targets),
        )
    return line
