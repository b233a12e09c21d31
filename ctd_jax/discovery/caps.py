"""Chooses the cap on the number of concepts, with no label.

Under too low a cap, values are merged or missed. Under too high a one, the many components set combinations of values
apart, and those pass for values. So the search runs under rising caps, and the best of its results is kept.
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
CRISP = 0.75
INDEPENDENT = 0.05  # In nats, the most that two sound attributes share.
UNSOUND = 0.8  # Discounts other attributes, or two merged into one, beside a cut through noise, would tie with them.
FULL = 0.8  # Attributes that fill more of a cap may have been cut short by it.
# The share by which a later result must raise the merit. Where the best had room, a slight gain is a value cut in two.
GAIN, GAIN_WITH_ROOM = 0.002, 0.05


class Attempt(NamedTuple):
    """What one search found under a `cap`.

    Attributes:
        values: `[objects, attributes]`.
        merit: the attributes' information, each as far as it is crisp, less a cost for what two of them share.
        sound: whether the attributes are all crisp, and nearly independent.
    """

    cap: int
    whitening: Whitening
    model: Model
    values: np.ndarray
    merit: float
    sound: bool

    def has_room_under(self, cap: int) -> bool:
        return sum(self.model.sizes) <= FULL * cap


def find_under_best_cap(
    features: np.ndarray, length: int, settings: DiscoverySettings, rng: np.random.Generator
) -> tuple[Whitening, Model]:
    """Returns `length` attributes, and the components in which they were found.

    Under each cap it first gives more values to the best attributes so far, if those are sound, and then starts afresh.
    It ends once sound attributes have room under one cap, and the next brings nothing better.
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
        sound = min(crispnesses) > CRISP and max(shared, default=0) < INDEPENDENT
        merit = (information if sound else UNSOUND * information) - REDUNDANCY_COST * sum(shared)
        return Attempt(cap, whitening, Model.of(points, values, sizes), values, merit, sound)

    best = attempt(caps[0], None)
    for lower, cap in itertools.pairwise(caps):
        before = best
        for start in [best.values, None] if best.sound else [None]:
            rival = attempt(cap, start)
            gain = GAIN_WITH_ROOM if best.sound and best.has_room_under(best.cap) else GAIN
            best = rival if rival.merit > best.merit + gain * abs(best.merit) else best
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


def _shared_information(one: np.ndarray, other: np.ndarray) -> float:
    """Returns the mutual information of two attributes, beyond what chance gives in so many objects."""
    return max(mutual_info_score(one, other) - one.max() * other.max() / (2 * len(one)), 0)
