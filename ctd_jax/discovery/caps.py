"""Chooses the cap on the number of concepts, without labels.

Under too low a cap, values are merged or missed. Under too high a cap, the many components separate combinations of
values, which are then mistaken for values. So the search runs under rising caps, and the best result is kept.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from ctd_jax.discovery.additive import Model, one_hots, refined
from ctd_jax.discovery.attributes import REFINEMENTS, find_attributes, renumbered
from ctd_jax.discovery.cuts import crispness
from ctd_jax.discovery.whitening import Whitening
from ctd_jax.settings import DiscoverySettings

CAPS_PER_ATTRIBUTE = (2, 4, 8, 16, 32, 64)
OBJECTS_PER_COMPONENT = 4  # With fewer, any cut looks crisp.
OBJECTS_PER_VALUE = 10  # If the cap were reached.
LEAST_SAMPLE, SAMPLE_PER_CONCEPT = 2500, 25  # Objects that a search looks at. Its result is then fitted to all.
REDUNDANCY_COST = 4.0
MIN_CRISPNESS = 0.75
MAX_SHARED = 0.05  # In nats, the most that two sound attributes share.
UNSOUND_DISCOUNT = 0.8  # Or else two merged attributes, plus a cut through noise, would tie with the true ones.
FULL_SHARE = 0.8  # Attributes that fill more of a cap may have been cut short by it.
# The share by which a later result must raise the merit. If the best had room under its cap, a slight gain means only
# that a value was cut in two.
GAIN, GAIN_WITH_ROOM = 0.002, 0.05


class Attempt(NamedTuple):
    """What one search found under a `cap`.

    Attributes:
        values: `[objects, attributes]`.
        merit: the attributes' entropies, weighted by their crispness, minus a cost for the information that they share.
        sound: whether the attributes are all crisp, and nearly independent.
    """

    cap: int
    whitening: Whitening
    model: Model
    values: np.ndarray
    merit: float
    sound: bool

    def has_room_under(self, cap: int) -> bool:
        return sum(self.model.sizes) <= FULL_SHARE * cap


def find_under_best_cap(
    features: np.ndarray, length: int, settings: DiscoverySettings, rng: np.random.Generator
) -> tuple[Whitening, Model]:
    """Searches for attributes under rising caps, and keeps the best.

    Under each cap it first adds values to the best attributes so far, if those are sound, and then starts afresh. It
    ends once sound attributes have room under one cap, and the next brings nothing better.

    Args:
        features: `[objects, size]`.
        length: the number of attributes.
        settings: the config's `discovery` section.
        rng: draws the samples and the starts.

    Returns:
        The whitening in which the attributes were found, and their model.
    """
    caps = _caps_to_try(len(features), features.shape[1], length, settings)
    widest = Whitening.of(features, settings.rank_for(caps[-1]))
    all_points = widest(features)

    def attempt(cap: int, start: np.ndarray | None) -> Attempt:
        whitening = widest.leading(settings.rank_for(cap))
        points = whitening(features)
        sample = rng.permutation(len(points))[: max(LEAST_SAMPLE, SAMPLE_PER_CONCEPT * cap)]
        components = whitening.scaled(features)
        of_sample = Whitening.of(components[sample], components.shape[1])  # Cuts need exactly white points.
        columns = () if start is None else list(start[sample].T)
        model = find_attributes(of_sample(components[sample]), of_sample, length, cap, settings.crispness, rng, columns)
        values, sizes = renumbered(refined(points, model.values(of_sample(components)), model.sizes, REFINEMENTS).T)
        crispnesses = [_crispness_of(column, all_points) for column in values.T]
        information = float(np.dot(crispnesses, [entropy(np.bincount(column)) for column in values.T]))
        shared = [_shared_information(*pair) for pair in itertools.combinations(values.T, 2)]
        sound = min(crispnesses) > MIN_CRISPNESS and max(shared, default=0) < MAX_SHARED
        merit = (information if sound else UNSOUND_DISCOUNT * information) - REDUNDANCY_COST * sum(shared)
        return Attempt(cap, whitening, Model.of(points, values, sizes), values, merit, sound)

    best = attempt(caps[0], None)
    for lower, cap in itertools.pairwise(caps):
        before = best
        for start in [best.values, None] if best.sound else [None]:
            candidate = attempt(cap, start)
            gain = GAIN_WITH_ROOM if best.sound and best.has_room_under(best.cap) else GAIN
            best = candidate if candidate.merit > best.merit + gain * abs(best.merit) else best
        if best is before and best.sound and best.has_room_under(lower):
            break
    return best.whitening, best.model


def _caps_to_try(objects: int, size: int, length: int, settings: DiscoverySettings) -> list[int]:
    def has_objects_for(cap: int) -> bool:
        components = min(settings.rank_for(cap), size)
        return objects >= max(OBJECTS_PER_COMPONENT * components, OBJECTS_PER_VALUE * cap / length)

    lowest, *higher = (length * cap for cap in CAPS_PER_ATTRIBUTE)
    return [lowest, *filter(has_objects_for, higher)]


def _crispness_of(column: np.ndarray, points: np.ndarray) -> float:
    """Returns the crispness of an object's value, on average."""
    sides = one_hots(column[:, None], [column.max() + 1]).T > 0
    return float(sides.mean(axis=1) @ crispness(points, sides).clip(0, 1)) if len(sides) > 1 else 0.0


def _shared_information(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the mutual information of two attributes, beyond what chance gives in so many objects."""
    return max(mutual_info_score(first, second) - first.max() * second.max() / (2 * len(first)), 0)
