"""Finds concepts in feature vectors, with no labels or with a few. This method is not in the paper."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax.discovery.additive import Model
from ctd_jax.discovery.attributes import find_attributes
from ctd_jax.discovery.baselines import autoencoder, k_means
from ctd_jax.discovery.caps import CAPS_PER_ATTRIBUTE, find_under_best_cap
from ctd_jax.discovery.spreading import spread_labels
from ctd_jax.discovery.whitening import Whitening
from ctd_jax.settings import DiscoverySettings


class Finder(NamedTuple):
    """Assigns the discovered concepts to objects.

    Attributes:
        concepts_of: maps `[objects, size]` features to `[objects, length]` concept ids.
        total: the number of concepts.
        sizes: how many values each attribute has. It is empty for a baseline, which finds no attributes.
    """

    concepts_of: Callable[[np.ndarray], np.ndarray]
    total: int
    sizes: tuple[int, ...] = ()


def most_concepts(length: int, settings: DiscoverySettings) -> int:
    """Returns the number of concepts that `discover` never exceeds."""
    return settings.concepts or CAPS_PER_ATTRIBUTE[-1] * length


def discover(features: np.ndarray, length: int, settings: DiscoverySettings) -> Finder:
    """Finds concepts without labels.

    `settings.concepts` caps their number. Without it, the method `attributes` chooses a cap. A baseline cannot, so it
    gets as many units as that method finds concepts.

    Args:
        features: `[objects, size]`.
        length: how many concepts to give each object.
        settings: the config's `discovery` section.

    Returns:
        What assigns the concepts to these objects, or to new ones.
    """
    cap = settings.concepts
    if not cap:
        whitening, model = find_under_best_cap(features, length, settings, np.random.default_rng(settings.seed))
        if settings.method == "attributes":
            return _finder(whitening, model)
        cap = sum(model.sizes)
    whitening, rng = _prepared(features, cap, settings)
    if settings.method == "attributes":
        return _finder(whitening, find_attributes(whitening(features), whitening, length, cap, settings.crispness, rng))
    baseline = k_means if settings.method == "k-means" else autoencoder
    points_of = whitening.__call__ if settings.whiten else whitening.scaled
    strengths = baseline(points_of(features), cap, settings)
    return Finder(lambda rows: np.sort(np.argsort(-strengths(points_of(rows)))[:, :length]), cap)


def discover_with(features: np.ndarray, known: np.ndarray, sizes: Sequence[int], settings: DiscoverySettings) -> Finder:
    """Finds the values of known attributes from a few labels.

    Args:
        features: `[objects, size]`.
        known: `[objects, attributes]`, the index of a value within its attribute, or -1 where there is no label.
        sizes: how many values each attribute has.
        settings: the config's `discovery` section.

    Returns:
        What assigns the concepts to these objects, or to new ones.
    """
    cap = settings.concepts or 2 * sum(sizes)
    whitening, rng = _prepared(features, cap, settings)
    points = whitening(features)
    found = find_attributes(points, whitening, len(sizes), cap, settings.crispness, rng).values(points)
    return _finder(whitening, spread_labels(points, whitening, known, sizes, found))


def _prepared(features: np.ndarray, cap: int, settings: DiscoverySettings) -> tuple[Whitening, np.random.Generator]:
    return Whitening.of(features, settings.rank_for(cap)), np.random.default_rng(settings.seed)


def _finder(whitening: Whitening, model: Model) -> Finder:
    firsts = np.cumsum((0, *model.sizes[:-1]))
    return Finder(lambda rows: model.values(whitening(rows)) + firsts, sum(model.sizes), model.sizes)
