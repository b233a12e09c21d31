"""What a run on a user's data is compared with: always naming the commonest value, and logistic regression."""

import copy
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ctd_jax.data.concepts import VALUE
from ctd_jax.settings import Settings
from ctd_jax.worlds import Observations, World
from ctd_jax.zoo.ctd.gallery import inputs_of
from ctd_jax.zoo.ctd.labels import labels_of, tuning_objects

STRENGTHS = (0.001, 0.01, 0.1, 1, 10, 100)  # Logistic regression's C.
MAX_WORK = 10**9  # Training objects times features times concepts. Beyond that the objects are sampled,
LEAST_OBJECTS, MOST_OBJECTS = 10_000, 100_000  # but within these bounds.
PICTURE_SIDE = 16
PART_VALUES = 2**24
FURTHEST = 10  # Standard deviations.


class Baselines:
    """Both learn from the objects that the agents trained on. Each names `[objects, concepts]` as true or false.

    Attributes:
        sampled: the number of training objects, if they are only a sample, and otherwise 0.
    """

    def __init__(self, world: World, settings: Settings) -> None:
        self._world, everyone = world, world.labelled_in("train")
        size = self._inputs(everyone[:1]).size * len(world.concepts)
        most = int(np.clip(MAX_WORK // size, LEAST_OBJECTS, MOST_OBJECTS))
        self._training = np.sort(np.random.default_rng(settings.data.seed).permutation(everyone)[:most])
        self._validation = np.asarray(tuning_objects(world, settings).objects)
        self.sampled = most * (len(everyone) > most)

    def commonest(self, objects: np.ndarray) -> np.ndarray:
        named = np.zeros((len(objects), len(self._world.concepts)), bool)
        for concepts, taught, _ in self._questions():
            _mark(named, concepts, np.bincount(taught[taught >= 0], minlength=1).argmax())
        return named

    def classified(self, objects: np.ndarray) -> np.ndarray:
        """Fits each attribute on standardised inputs, with the strength that does best on validation."""
        training, validation, scored = map(self._inputs, (self._training, self._validation, objects))
        mean, spread = training.mean(axis=0, dtype=float), training.std(axis=0, dtype=float)
        scale = np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)
        training, validation, scored = (
            ((rows - mean) / scale).clip(-FURTHEST, FURTHEST).astype(np.float32)
            for rows in (training, validation, scored)
        )
        named = self.commonest(objects)
        for concepts, taught, checked in self._questions():
            if len(np.unique(taught[taught >= 0])) > 1:
                model = _tuned(
                    training[taught >= 0], taught[taught >= 0], validation[checked >= 0], checked[checked >= 0]
                )
                _mark(named, concepts, model.predict(scored))
        return named

    def _questions(self) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Yields the concepts of each attribute or tag, and its answers in training and in validation.

        An answer is an index into the concepts, or -1 if unknown. For a tag, 1 is "none of them".
        """
        labels = [labels_of(self._world, objects) for objects in (self._training, self._validation)]
        for _, kind, concepts in self._world.attributes:
            for group in [list(concepts)] if kind == VALUE else [[concept] for concept in concepts]:
                taught, checked = (_answers(of_split[:, group]) for of_split in labels)
                yield group, taught, checked

    def _inputs(self, objects: np.ndarray) -> np.ndarray:
        """Returns a row for each object. Pictures are averaged down, since each pixel would be a feature."""
        world = self._world
        if len(world.input_shape) != 3:
            return inputs_of(world.stimuli, Observations(objects, objects, objects)).reshape(len(objects), -1)
        parts = []
        for rows in np.array_split(objects, 1 + len(objects) * np.prod(world.input_shape) // PART_VALUES):
            pictures = inputs_of(world.stimuli, Observations(rows, rows, rows))
            for axis, side in enumerate(world.input_shape[:2], 1):
                pictures = np.add.reduceat(pictures, np.unique(np.arange(PICTURE_SIDE) * side // PICTURE_SIDE), axis)
            parts.append(pictures.reshape(len(rows), np.prod(pictures.shape[1:])))
        return np.concatenate(parts)


def _answers(labels: np.ndarray) -> np.ndarray:
    return np.select([labels[:, 0] < 0, labels.any(axis=1)], [-1, labels.argmax(axis=1)], labels.shape[1])


def _mark(named: np.ndarray, concepts: list[int], answers: np.ndarray | np.integer) -> None:
    named[:, concepts] = np.reshape(answers, (-1, 1)) == np.arange(len(concepts))


def _tuned(inputs: np.ndarray, answers: np.ndarray, checks: np.ndarray, checked: np.ndarray) -> LogisticRegression:
    """Returns the most accurate model on the `checks`, and of those the one with the lowest loss."""
    model, fitted = LogisticRegression(max_iter=300, warm_start=True), []
    for strength in STRENGTHS if len(checked) else (1,):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=strength).fit(inputs, answers)
        if not len(checked):
            return model
        chances = model.predict_proba(checks)
        right = (chances * (model.classes_ == checked[:, None])).sum(axis=1)
        fitted.append((np.mean(right == chances.max(axis=1)), np.log(right + 1e-12).mean(), copy.deepcopy(model)))
        if len(fitted) > 2 and all(np.less(merits[:2], fitted[-3][:2]).all() for merits in fitted[-2:]):
            break  # It has got worse twice in both ways, and the weakest penalties are the slowest to fit.
    return max(fitted, key=lambda merits: merits[:2])[2]
