"""Assembles cuts into attributes: each divides the objects into values, and tells little about the others."""

from collections.abc import Sequence

import numpy as np

from ctd_jax.discovery.additive import Model, one_hots, refined
from ctd_jax.discovery.cuts import Cuts, halves, search, settled
from ctd_jax.discovery.whitening import Whitening

SEARCHES, STARTS = 6, 192
REFINEMENTS = 4
RAREST = 0.25  # Of the share that each concept would have if the cap were reached.
DEPENDENT = 0.15  # A cut of whose variance other attributes explain more is a combination of theirs.
STRAYS = 0.25  # A cut is within a value if it has at most this much of what chance would put outside it.
LEAST_REST = 0.2  # Of a value, what must remain when a cut is taken out of it.
HEAD_START = 2.0  # A cut may split a value before another opens an attribute only if it has so many times less blur.


def find_attributes(
    points: np.ndarray,
    whitening: Whitening,
    length: int,
    cap: int,
    crispness: float,
    rng: np.random.Generator,
    start: Sequence[np.ndarray] = (),
) -> Model:
    """Returns `length` attributes with at most `cap` values in all. Each search also looks at what the last left.

    `start` has the values of attributes that are known already, which are only split further.
    """
    share, guide = length / cap, points
    groups = np.zeros((0, len(points)), bool)  # The objects of each value so far, which may still hold two.
    cuts = Cuts(groups, np.zeros(0))
    for _ in range(SEARCHES):
        shares = np.minimum(share * 2 ** rng.uniform(-1, 2, (2, STARTS)), 0.5)
        more = [settled(points, halves(guide, groups))]
        more += (
            search(points, own, whitening.variances, row, rng) for own, row in zip((guide, points), shares, strict=True)
        )
        cuts = _distinct(Cuts(*map(np.concatenate, zip(cuts, *more, strict=True))), RAREST * share)
        columns = _assembled(cuts, start, length, cap, crispness * cuts.crispness.max(initial=0), RAREST * share)
        columns += [points[:, rank % points.shape[1]] > 0 for rank in range(len(columns), length)]
        values, sizes = renumbered(columns)
        values, sizes = renumbered(refined(points, values, sizes, REFINEMENTS).T)
        model = Model.of(points, values, sizes)
        guide, groups = model.unexplained(points, values), one_hots(values, sizes).T > 0
    return model


def dependence(side: np.ndarray, columns: Sequence[np.ndarray]) -> float:
    """Returns the correlation in `side` of objects that agree in a column, or in all: the largest, less its noise.

    >>> shapes = np.arange(4000) % 2
    >>> round(dependence(shapes > 0, [shapes]), 1), dependence(np.arange(4000) < 2000, [shapes])
    (1.0, 0.0)
    """
    marks, most = (side - side.mean()) / max(side.std(), 1e-9), 0.0
    joint = np.zeros(len(side), int)
    for column in columns:
        joint = joint * (column.max() + 1) + column
        joint = np.unique(joint, return_inverse=True)[1] if joint.max() > len(side) else joint
    for groups in (*columns, joint):
        sizes = np.bincount(groups)
        pairs = max(int(sizes @ (sizes - 1)), 1)
        most = max(most, float((np.sum(np.bincount(groups, marks) ** 2) - len(side)) / pairs - 4 / pairs**0.5))
    return most


def _assembled(
    cuts: Cuts, start: Sequence[np.ndarray], length: int, cap: int, least_crispness: float, rarest: float
) -> list[np.ndarray]:
    """Takes the crispest cuts first. One either opens an attribute, splits a value of one, or is passed over."""
    columns = [column.copy() for column in start]
    blur = 1 - cuts.crispness
    for turn in np.argsort(np.append(blur, HEAD_START * blur), kind="stable").tolist():
        splits, number = divmod(turn, len(blur))
        side, count = cuts.sides[number], sum(column.max() + 1 for column in columns) + 2 * (length - len(columns))
        if (cuts.crispness[number] < least_crispness or count >= cap) if splits else len(columns) == length:
            continue
        place, within = _value_around(side, columns)
        if within is None:
            if not splits and dependence(side, columns) < DEPENDENT:
                columns.append(side.astype(int))
        elif splits and (within & ~side).mean() > max(rarest, LEAST_REST * within.mean()):
            others = [column[within] for column in columns[:place] + columns[place + 1 :]]
            if dependence(side[within], others) < DEPENDENT:
                columns[place][side & within] = columns[place].max() + 1
    return columns


def _value_around(side: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[int, np.ndarray | None]:
    """Returns the first attribute with a value that holds nearly all of `side`, and that value's objects."""
    for place, column in enumerate(columns):
        within = column == np.bincount(column[side]).argmax()
        if 1 - within[side].mean() < STRAYS * (1 - within.mean()):
            return place, within
    return 0, None


def _distinct(cuts: Cuts, rarest: float) -> Cuts:
    firsts = {side.tobytes(): number for number, side in enumerate(cuts.sides) if side.mean() > rarest}
    return Cuts(*(own[list(firsts.values())] for own in cuts))


def renumbered(columns: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Drops the values that no object has."""
    values = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    return values, (values.max(axis=0) + 1).tolist()
