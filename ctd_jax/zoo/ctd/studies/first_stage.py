"""Scores what a run without an oracle finds before any agent trains, and hides THING for it to find."""

import itertools
from typing import cast

import numpy as np

from ctd_jax import metrics
from ctd_jax.config.loading import changed
from ctd_jax.settings import Json, Settings
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.found import find
from ctd_jax.zoo.ctd.labels import single_objects

HIDDEN, FEATURES, NOISE = 256, 128, 0.1
SPARSITIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


def hidden_thing(objects: int = 10_000, attributes: int = 5, values: int = 10) -> dict[str, np.ndarray]:
    """Returns the columns of random objects, whose `features` come from a fixed random network of two layers.

    Each feature has variance 1, and then gets Gaussian noise with a tenth of that deviation.
    """
    rng = np.random.default_rng(0)
    labels = rng.integers(values, size=(attributes, objects))
    hidden = np.maximum(np.hstack(list(np.eye(values)[labels])) @ rng.normal(size=(attributes * values, HIDDEN)), 0)
    features = hidden @ rng.normal(size=(HIDDEN, FEATURES))
    features = (features - features.mean(axis=0)) / features.std(axis=0) + rng.normal(0, NOISE, features.shape)
    return {"features": features.astype(np.float32)} | {f"a{n + 1}": own for n, own in enumerate(labels)}


def first_stage_cbm(world: World, settings: Settings, seed: int) -> float:
    """Returns the CBM of a seed's found concepts, as if they were words, over single objects of `evaluation.split`."""
    seen = single_objects(world, settings, settings.evaluation.split)
    concepts_of = find(world, settings, seed).concepts_of
    assert concepts_of, "A few labels of this world are not spread, so it has no first stage."
    phrases = [world.names(own) for own in world.objects[seen.objects]]
    return cast(float, metrics.score(concepts_of(seen).tolist(), phrases, shared_concepts=True)["cbm"])


def first_stages(world: World, settings: Settings) -> dict[str, Json]:
    return {"first stage": [first_stage_cbm(world, settings, seed) for seed in settings.seeds]}


def tuned_baseline(world: World, settings: Settings, method: str) -> dict[str, Json]:
    """Scores a baseline that is told the true number of concepts, and whose setting is picked on validation labels."""
    count = len(world.concepts)
    grid: dict[str, Json] = {"method": [method], "concepts": [count], "whiten": (True, False)}
    grid["rank"] = [settings.discovery.rank_for(concepts) for concepts in (count, 2 * count)]
    grid |= {"sparsity": SPARSITIES} if method == "autoencoder" else {}
    tried = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    runs = [changed(settings, {"discovery": keys}) for keys in tried]
    scores = [first_stage_cbm(world, changed(run, {"evaluation.split": "validation"}), 0) for run in runs]
    validation = [keys | {"cbm": cbm} for keys, cbm in zip(tried, scores, strict=True)]
    return first_stages(world, runs[int(np.argmax(scores))]) | {"validation": validation}
