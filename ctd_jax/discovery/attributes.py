"""Assembles cuts into attributes. Each divides the objects into values, and tells little about the others.

A cut is a hyperplane through a gap in the points. Its crispness says how clear that gap is, and its blur is 1 minus
that.
"""

from collections.abc import Sequence

import numpy as np

from ctd_jax.discovery.additive import Model, Points, one_hots, refined
from ctd_jax.discovery.cuts import Cuts, halves, search, settled
from ctd_jax.discovery.whitening import Whitening

SEARCHES, STARTS = 6, 192
REFINEMENTS = 4
MIN_SHARE = 0.25  # The rarest value allowed, relative to the share that each would have if the cap were reached.
MAX_DEPENDENCE = 0.15  # If other attributes explain more of a cut's variance, it is a combination of their values.
MAX_OUTSIDE = 0.25  # A cut lies within a value if at most this share of what chance would put outside it is there.
MIN_REMAINDER = 0.2  # The share of a value that must remain when a cut is taken out of it.
SPLIT_PENALTY = 2.0  # A cut's blur counts this many times when it splits a value, so new attributes are opened first.


def find_attributes(
    points: Points,
    whitening: Whitening,
    length: int,
    cap: int,
    crispness: float,
    rng: np.random.Generator,
    start: Sequence[np.ndarray] = (),
) -> Model:
    """Finds attributes by repeated searches for cuts. Each search also looks at what the last left unexplained.

    Args:
        points: `[objects, components]` whitened features.
        whitening: the whitening that gave them.
        length: the number of attributes.
        cap: the most values that they may have in all.
        crispness: a cut splits a value only if it has this share of the best cut's crispness.
        rng: draws the starts of the searches.
        start: `[objects]` values for each attribute that is known already. These are only split further.

    Returns:
        The additive model of the attributes.
    """
    share, residuals = length / cap, points
    groups = np.zeros((0, len(points)), bool)  # The objects of each value so far, which may still hold two.
    cuts = Cuts(groups, np.zeros(0))
    for _ in range(SEARCHES):
        shares = np.minimum(share * 2 ** rng.uniform(-1, 2, (2, STARTS)), 0.5)
        more = [settled(points, halves(residuals, groups))]
        more += (
            search(points, space, whitening.variances, row, rng)
            for space, row in zip((residuals, points), shares, strict=True)
        )
        cuts = _distinct(Cuts(*map(np.concatenate, zip(cuts, *more, strict=True))), MIN_SHARE * share)
        columns = _assembled(cuts, start, length, cap, crispness * cuts.crispness.max(initial=0), MIN_SHARE * share)
        columns += [points[:, rank % points.shape[1]] > 0 for rank in range(len(columns), length)]
        values, sizes = renumbered(columns)
        values, sizes = renumbered(refined(points, values, sizes, REFINEMENTS).T)
        model = Model.of(points, values, sizes)
        residuals, groups = model.unexplained(points, values), one_hots(values, sizes).T > 0
    return model


def dependence(side: np.ndarray, columns: Sequence[np.ndarray]) -> float:
    """Measures how well other attributes predict `side`, from 0 to 1.

    This is the correlation in `side` between objects that agree in one of `columns`, or in all of them. The largest
    counts, minus an allowance for noise.

    >>> shapes = np.arange(4000) % 2
    >>> round(dependence(shapes > 0, [shapes]), 1), dependence(np.arange(4000) < 2000, [shapes])
    (1.0, 0.0)
    """
    standardised, largest = (side - side.mean()) / max(side.std(), 1e-9), 0.0
    joint = np.zeros(len(side), int)
    for column in columns:
        joint = joint * (column.max() + 1) + column
        joint = np.unique(joint, return_inverse=True)[1] if joint.max() > len(side) else joint
    for groups in (*columns, joint):
        sizes = np.bincount(groups)
        pairs = max(int(sizes @ (sizes - 1)), 1)
        largest = max(
            largest, float((np.sum(np.bincount(groups, standardised) ** 2) - len(side)) / pairs - 4 / pairs**0.5)
        )
    return largest


def _assembled(
    cuts: Cuts, start: Sequence[np.ndarray], length: int, cap: int, least_crispness: float, rarest: float
) -> list[np.ndarray]:
    """Goes through the cuts, crispest first. Each opens an attribute, splits a value of one, or is skipped."""
    columns = [column.copy() for column in start]
    blur = 1 - cuts.crispness
    # Each cut comes up twice: once to open an attribute, and later to split a value.
    for turn in np.argsort(np.append(blur, SPLIT_PENALTY * blur), kind="stable").tolist():
        splits, number = divmod(turn, len(blur))
        side = cuts.sides[number]
        num_values = sum(column.max() + 1 for column in columns) + 2 * (length - len(columns))
        if splits and (cuts.crispness[number] < least_crispness or num_values >= cap):
            continue
        if not splits and len(columns) == length:
            continue
        place, within = _value_around(side, columns)
        if within is None:
            if not splits and dependence(side, columns) < MAX_DEPENDENCE:
                columns.append(side.astype(int))
        elif splits and (within & ~side).mean() > max(rarest, MIN_REMAINDER * within.mean()):
            others = [column[within] for column in columns[:place] + columns[place + 1 :]]
            if dependence(side[within], others) < MAX_DEPENDENCE:
                columns[place][side & within] = columns[place].max() + 1
    return columns


def _value_around(side: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[int, np.ndarray | None]:
    """Returns the first attribute with a value that holds nearly all of `side`, and that value's objects."""
    for place, column in enumerate(columns):
        within = column == np.bincount(column[side]).argmax()
        if 1 - within[side].mean() < MAX_OUTSIDE * (1 - within.mean()):
            return place, within
    return 0, None


def _distinct(cuts: Cuts, rarest: float) -> Cuts:
    firsts = {side.tobytes(): number for number, side in enumerate(cuts.sides) if side.mean() > rarest}
    return Cuts(*(field[list(firsts.values())] for field in cuts))


def renumbered(columns: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Drops the values that no object has."""
    values = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns])
    return values, (values.max(axis=0) + 1).tolist()
