"""Finds concepts in feature vectors, with no labels or with a few. This method is not in the paper."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ctd_jax.discovery.additive import Model, renumbered, sizes_of
from ctd_jax.discovery.baselines import autoencoder, k_means
from ctd_jax.discovery.search import find_attributes
from ctd_jax.discovery.spreading import spread_labels
from ctd_jax.discovery.whitening import Whitening
from ctd_jax.errors import UserError
from ctd_jax.settings import DiscoverySettings

VALUES_PER_ATTRIBUTE = 64  # The default cap, on average.
FEWEST_COMPONENTS, COMPONENTS_PER_ATTRIBUTE = 128, 24
OBJECTS_PER_COMPONENT = 4  # With fewer, any value looks crisp.
SAMPLE_PER_COMPONENT, SMALLEST_SAMPLE = 30, 4000  # The objects that the search looks at.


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
    return settings.concepts or VALUES_PER_ATTRIBUTE * length


def discover(features: np.ndarray, length: int, settings: DiscoverySettings) -> Finder:
    """Finds concepts without labels.

    The method `attributes` works out their number, up to `settings.concepts` if that is set. A baseline cannot, so
    without that key it gets as many units as that method finds concepts.

    Args:
        features: `[objects, size]`.
        length: how many concepts to give each object.
        settings: the config's `discovery` section.

    Returns:
        What assigns the concepts to these objects, or to new ones.
    """
    if settings.method == "attributes":
        return _attributes(features, length, most_concepts(length, settings), settings)
    count = settings.concepts or _attributes(features, length, most_concepts(length, settings), settings).total
    whitening = Whitening.of(features, settings.rank_for(count))
    baseline = k_means if settings.method == "k-means" else autoencoder
    points_of = whitening.__call__ if settings.whiten else whitening.scaled
    strengths = baseline(points_of(features), count, settings)
    return Finder(lambda rows: np.sort(np.argsort(-strengths(points_of(rows)))[:, :length]), count)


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
    if cap < 2 * len(sizes):
        raise UserError(
            f"discovery.concepts is {cap}, but the data's {len(sizes)} attributes have at least {2 * len(sizes)}; "
            "raise it, or leave it out."
        )
    found = renumbered(_attributes(features, len(sizes), cap, settings).concepts_of(features))
    whitening = Whitening.of(features, settings.rank_for(cap))
    return _finder(whitening, spread_labels(whitening(features), whitening, known, sizes, found))


def _attributes(features: np.ndarray, length: int, cap: int, settings: DiscoverySettings) -> Finder:
    """Searches in a sample of the objects, and then fits the model to all."""
    rng = np.random.default_rng(settings.seed)
    rank = settings.rank or max(FEWEST_COMPONENTS, COMPONENTS_PER_ATTRIBUTE * length)
    rank = max(min(rank, len(features) // OBJECTS_PER_COMPONENT), 1)
    order = rng.permutation(len(features))
    sample, others = np.split(features[order], [max(SMALLEST_SAMPLE, SAMPLE_PER_COMPONENT * rank)])
    whitening = Whitening.of(sample, rank)
    values = find_attributes(points := whitening(sample), whitening.variances, length, cap, rng)
    model = Model.of(points, values, sizes_of(values))
    if len(others):
        values = np.vstack([values, model.values(whitening(others))])
        whitening = Whitening.of(features, rank)
        model = Model.of(whitening(features[order]), values, model.sizes)
    return _finder(whitening, model)


def _finder(whitening: Whitening, model: Model) -> Finder:
    firsts = np.cumsum((0, *model.sizes[:-1]))
    return Finder(lambda rows: model.values(whitening(rows)) + firsts, sum(model.sizes), model.sizes)
