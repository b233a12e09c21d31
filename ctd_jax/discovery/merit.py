"""Judges attributes without labels. Good ones tell much, have gaps between their values, and are independent.

A likelihood cannot judge them. It rises with every tight cluster, and each combination of true values is one.
"""

import itertools

import numpy as np
from scipy.special import entr, ndtri

from ctd_jax.discovery.additive import Points, Values, one_hots, renumbered, sizes_of

REDUNDANCY_COST = 2.0  # For each nat that attributes share.
VALUE_COST = 2.0  # For each value, in nats over all objects.
CHANCE_PER_CELL = 0.7  # In nats over all objects, a little more than a cell of a contingency table gains by chance.


def merit(points: Points, values: Values) -> float:
    """Returns the attributes' crisp information, less a cost for the information that they share."""
    return sum(crisp_information(points, column) for column in values.T) - REDUNDANCY_COST * redundancy(values)


def crisp_information(points: Points, column: np.ndarray) -> float:
    """Returns the entropy of one attribute, in which each value counts only as far as it is crisp."""
    return float(_worth(np.bincount(column), (_sums(points, column) ** 2).sum(axis=1), points).sum())


def crispness(shares: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Returns how clear the gap around some values is: 1 if perfect, and 0 if they could be slices of a Gaussian.

    Args:
        shares: the share of the objects that have each value.
        explained: the R² of a linear regression from the points to having it.

    >>> crispness(np.array([0.5, 0.5]), np.array([1, 2 / np.pi])).round(6).tolist()
    [1.0, 0.0]
    """
    of_a_slice = np.exp(-(ndtri(shares) ** 2)) / (2 * np.pi * shares * (1 - shares))
    return ((explained - of_a_slice) / (1 - of_a_slice)).clip(0, 1)


def redundancy(values: Values) -> float:
    """Returns the information that attributes share beyond chance, in nats.

    It is measured in pairs and over all at once, and the larger counts. Only the second sees an attribute that two
    others give away together, but it needs many more objects.
    """
    in_pairs = sum(shared_information(*pair) for pair in itertools.combinations(values.T, 2))
    return max(in_pairs, entropy(*np.random.default_rng(0).permuted(values, axis=0).T) - entropy(*values.T))


def shared_information(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the mutual information of two attributes, beyond what chance gives in so many objects."""
    by_chance = first.max() * second.max() / (2 * len(first))
    return max(entropy(first) + entropy(second) - entropy(first, second) - by_chance, 0)


def entropy(*columns: np.ndarray) -> float:
    """Returns the joint entropy of some attributes, in nats."""
    joint = columns[0]
    for column in columns[1:]:
        joint = renumbered((joint * (column.max() + 1) + column)[:, None])[:, 0]
    return float(entr(np.bincount(joint) / len(joint)).sum())


def merged(points: Points, values: Values, cap: int) -> Values:
    """Merges values of one attribute while that raises the merit, or there are more than `cap`. Each keeps two."""
    values = values.copy()
    sums = [_sums(points, column) for column in values.T]

    def merge(place: int, first: int, second: int) -> None:
        column = np.where(values[:, place] == first, second, values[:, place])
        values[:, place] = column - (column > first)
        sums[place][second] += sums[place][first]
        sums[place] = np.delete(sums[place], first, axis=0)

    # Of two attributes that overlap, the less crisp one should give way, so it goes first.
    for place in np.argsort([crisp_information(points, c) / max(entropy(c), 1e-9) for c in values.T]).tolist():
        while (best := _best_merge(points, values, place, sums[place]))[0] > 0:
            merge(place, *best[1:])
    while sum(map(len, sums)) > cap:
        best, place = max((_best_merge(points, values, place, rows), place) for place, rows in enumerate(sums))
        merge(place, *best[1:])
    return values


def _best_merge(points: Points, values: Values, place: int, sums: np.ndarray) -> tuple[float, int, int]:
    """Returns the most that merging two values of one attribute adds to the merit, and those values."""
    if len(sums) <= 2:
        return -np.inf, 0, 0
    column, products = values[:, place], sums @ sums.T
    counts, squares = np.bincount(column), np.diag(products)
    alone = _worth(counts, squares, points)
    gains = _worth(counts[:, None] + counts, squares[:, None] + squares + 2 * products, points) - alone[:, None] - alone
    np.fill_diagonal(gains, -np.inf)
    partners, gains = gains.argmax(axis=1), gains.max(axis=1)
    for other in (other for number, other in enumerate(values.T) if number != place):
        size = other.max() + 1
        table = np.bincount(column * size + other, minlength=len(counts) * size).reshape(-1, size)
        both, apart = table + table[partners], _total_entropies(table)
        shared = _total_entropies(both) - apart - apart[partners] - CHANCE_PER_CELL * ((both > 0).sum(axis=1) - 1)
        gains += REDUNDANCY_COST * shared.clip(0) / len(points)
    first = int(gains.argmax())
    return float(gains[first]), first, int(partners[first])


def _total_entropies(table: np.ndarray) -> np.ndarray:
    """Returns the entropy of each row of counts, times its sum."""
    return entr(table).sum(axis=1) - entr(table.sum(axis=1))


def _sums(points: Points, column: np.ndarray) -> np.ndarray:
    """Returns the sum of each value's points."""
    return (one_hots(column[:, None], sizes_of(column[:, None])) @ points).astype(float)


def _worth(counts: np.ndarray, squares: np.ndarray, points: Points) -> np.ndarray:
    """Returns what values add to the merit, from their objects' counts and the squared norms of their sums."""
    objects, components = points.shape
    shares, overfit = counts.clip(1, objects - 1) / objects, components / objects
    explained = (squares / (objects**2 * shares * (1 - shares)) - overfit) / (1 - overfit)
    return entr(shares) * crispness(shares, explained) - VALUE_COST / objects
