"""Scores what is named of single objects: by a sender, and by the baselines that stand beside it on a user's data."""

import functools
from collections.abc import Sequence

import numpy as np

from ctd_jax.data.kinds import find_rows
from ctd_jax.settings import Settings
from ctd_jax.training.transcripts import Scores
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.labels import labels_of


class Comparison:
    """The scored `objects` of a world. Only fixed objects with labels, as a user's are, get baselines."""

    def __init__(self, world: World, settings: Settings, objects: np.ndarray, has_labels: bool) -> None:
        self._world, self._settings, self._objects = world, settings, objects
        self._is_compared = has_labels and world.homes is not None and bool(world.attributes)
        self._is_new = np.full(len(objects), False)
        if self._is_compared and world.composes and world.holds_out:
            held_out = np.concatenate([world.phrases["validation"], world.phrases["test"]])
            self._is_new = find_rows(world.objects[objects], held_out) >= 0

    def accuracies(self, named: np.ndarray, labels: np.ndarray) -> Scores:
        """Returns the share with all known labels right: of all objects, and of those with a held-out combination."""
        right = ((named == labels) | (labels < 0)).all(axis=1)
        return {"single_acc": share(right)} | ({"single_new": share(right[self._is_new])} if self._is_new.any() else {})

    @functools.cached_property
    def baseline_scores(self) -> Scores:
        if not self._is_compared:
            return {}
        from ctd_jax.zoo.ctd.baselines import Baselines  # scikit-learn takes a second to load, which other runs save.

        baselines, labels = Baselines(self._world, self._settings), labels_of(self._world, self._objects)
        scores: Scores = {"classifier_sample": baselines.sampled} if baselines.sampled else {}
        for name, naming in {"classifier": baselines.classified, "commonest": baselines.commonest}.items():
            scores |= {f"{key}_{name}": value for key, value in self.accuracies(naming(self._objects), labels).items()}
        return scores


def share(marks: Sequence[bool] | np.ndarray) -> float | None:
    return float(np.mean(marks)) if len(marks) else None
