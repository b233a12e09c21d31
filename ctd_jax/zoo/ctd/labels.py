"""The single objects on which agents are validated and scored, and their labels."""

import numpy as np

from ctd_jax.games.sampling.samplers import withheld_from
from ctd_jax.settings import Settings
from ctd_jax.worlds import Observations, World
from ctd_jax.worlds.base import FIRST_PILE, SPLITS

MAX_OBJECTS = 5000  # Of each split. A larger one is sampled.
LEAST_EXAMPLES = 10  # Of each concept, in a sample of the training objects.


def labels_of(world: World, objects: np.ndarray) -> np.ndarray:
    """Returns `[objects, concepts]`: 1 where an object has the concept, 0 where it lacks it, and -1 where unknown."""
    labels = np.zeros((len(objects), len(world.concepts) + 1), np.int8)
    np.put_along_axis(labels, world.objects[objects], 1, axis=1)
    unknown = 0 if world.unknown is None else world.unknown.cells[objects][:, world.unknown.attribute_of]
    return labels[:, :-1] - unknown


def every_object(world: World) -> Observations:
    """Of a world whose objects always look the same when they are scored."""
    count = len(world.objects)
    styles = np.zeros((count, world.stimuli.style_size), np.float32)
    return Observations(np.arange(count, dtype=np.int32), styles, np.zeros(count, np.int32))


def single_objects(world: World, settings: Settings, split: str) -> Observations:
    """A user's objects come once each. A world that makes its pictures makes as many as there are rounds."""
    rng = np.random.default_rng([settings.data.seed, SPLITS.index(split), 2])
    if world.homes is None:
        scored = settings.evaluation
        count = min(scored.rounds if split == scored.split else scored.validation_rounds, MAX_OBJECTS)
        shown = np.flatnonzero(np.broadcast_to(world.in_compose, len(world.objects)))
        objects = np.resize(rng.permutation(shown), count)
    else:
        shuffled = rng.permutation(world.labelled_in(split))
        objects = np.union1d(shuffled[:MAX_OBJECTS], _examples(world, shuffled if split == "train" else shuffled[:0]))
    styles = rng.random((len(objects), world.stimuli.style_size), np.float32)
    return Observations(objects.astype(np.int32), styles, np.full(len(objects), FIRST_PILE[split], np.int32))


def tuning_objects(world: World, settings: Settings) -> Observations:
    """Returns the validation objects that may steer training, which are those with no combination of the test's."""
    rng, allowed = np.random.default_rng([settings.data.seed, 1, 3]), np.full(len(world.objects), True)
    if world.holds_out and len(world.phrases["test"]):
        allowed &= ~withheld_from("validation", world)
    if world.homes is None:
        shown = np.flatnonzero(allowed & (world.in_decompose | world.in_compose))
    else:
        shown = (labelled := world.labelled_in("validation"))[allowed[labelled]]
    objects = rng.permutation(shown)[: settings.evaluation.validation_rounds].astype(np.int32)
    styles = rng.random((len(objects), world.stimuli.style_size), np.float32)
    return Observations(objects, styles, np.full(len(objects), FIRST_PILE["validation"], np.int32))


def _examples(world: World, objects: np.ndarray) -> np.ndarray:
    """Returns the first few of these objects that have each concept."""
    concepts = world.objects[objects].ravel()
    order = np.argsort(concepts, kind="stable")
    ranks = np.arange(len(order)) - np.searchsorted(concepts[order], concepts[order])
    return objects[order[ranks < LEAST_EXAMPLES] // world.objects.shape[1]]
