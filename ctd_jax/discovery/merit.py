"""Judges attributes without labels. Good ones tell much, have gaps between their values, and are independent.

A likelihood cannot judge them. It rises with every tight cluster, and each combination of true values is one.
"""

import dataclasses

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr, ndtri

from ctd_jax.discovery.additive import Model, Points, Values, one_hots, sizes_of
from ctd_jax.discovery.information import redundancy, shared_by_splits

REDUNDANCY_COST = 2.0  # For each nat that attributes share.
VALUE_COST = 2.0  # For each value, in nats over all objects.
RECURRENT, RECURRENT_WEIGHT = (0.63, 0.75), 0.5  # Between these cosines, a value's weight falls from 1 to that.
# If one attribute is under a third as crisp as another, the true ones may be packed into too few. All then count less.
VAGUE, VAGUE_WEIGHT = 1 / 3, 0.7
IN_LINE = 0.7  # The cosine from which two steps count as lying along one line.


@dataclasses.dataclass(frozen=True)
class Merit:
    """A call gives the merit of `[objects, attributes]` values, in nats.

    Attributes:
        points: `[objects, components]`.
        variances: `[components]`, before whitening.
        power: a value's information is weighted by this power of its crispness. A higher one is stricter.
        parsimony: a crisp attribute of k values gains this over k, so a further value costs most where there are few.
        allowance: the total correlation that costs nothing.
    """

    points: Points
    variances: np.ndarray
    power: float = 1.0
    parsimony: float = 0.0
    allowance: float = 0.0

    def __call__(self, values: Values) -> float:
        model, total, clarities = Model.of(self.points, values, sizes_of(values)), 0.0, []
        for column, vectors in zip(values.T, np.split(model.vectors, np.cumsum(model.sizes[:-1])), strict=True):
            weights = np.interp(recurrence(vectors * np.sqrt(self.variances)), RECURRENT, (1, RECURRENT_WEIGHT))
            worth = self._worth_of_each(column)
            clarities.append(_clarity(worth, np.bincount(column)))
            total += float(weights @ worth) + self.parsimony * clarities[-1] / len(vectors)
        weight = np.interp(min(clarities) / max(*clarities, 1e-9), (0, VAGUE**self.power), (VAGUE_WEIGHT, 1))
        return float(weight) * total - REDUNDANCY_COST * redundancy(values, self.allowance)

    def information(self, column: np.ndarray) -> float:
        """Returns the entropy of one attribute, in which each value counts only as far as it is crisp."""
        return float(self._worth_of_each(column).sum())

    def merged(self, values: Values, cap: int) -> Values:
        """Merges values of one attribute while that pays, or while there are over `cap`. Each attribute keeps two."""
        values = values.copy()
        sums = [self._sums(column) for column in values.T]

        def merge(place: int, first: int, second: int) -> None:
            column = np.where(values[:, place] == first, second, values[:, place])
            values[:, place] = column - (column > first)
            sums[place][second] += sums[place][first]
            sums[place] = np.delete(sums[place], first, axis=0)

        # Of two attributes that overlap, the less crisp one should give way, so it goes first.
        for place in np.argsort([_clarity(self._worth_of_each(c), np.bincount(c)) for c in values.T]).tolist():
            while (best := self._best_merge(values, place, sums[place]))[0] > 0:
                merge(place, *best[1:])
        while sum(map(len, sums)) > cap:
            best, place = max((self._best_merge(values, place, rows), place) for place, rows in enumerate(sums))
            merge(place, *best[1:])
        return values

    def _best_merge(self, values: Values, place: int, sums: np.ndarray) -> tuple[float, int, int]:
        """Returns the most that merging two values of one attribute gains, and those values. It ignores recurrence."""
        if (size := len(sums)) <= 2:
            return -np.inf, 0, 0
        column, products = values[:, place], sums @ sums.T
        counts, squares = np.bincount(column), np.diag(products)
        alone = self._worth(counts, squares)
        gains = self._worth(counts[:, None] + counts, squares[:, None] + squares + 2 * products)
        gains += self.parsimony * _clarity(alone, counts) / (size * (size - 1)) - alone[:, None] - alone
        np.fill_diagonal(gains, -np.inf)
        partners, gains = gains.argmax(axis=1), gains.max(axis=1)
        for other in (other for number, other in enumerate(values.T) if number != place):
            gains += REDUNDANCY_COST * shared_by_splits(column, partners, other)
        first = int(gains.argmax())
        return float(gains[first]), first, int(partners[first])

    def _sums(self, column: np.ndarray) -> np.ndarray:
        """Returns the sum of each value's points."""
        return (one_hots(column[:, None], [column.max() + 1]) @ self.points).astype(float)

    def _worth_of_each(self, column: np.ndarray) -> np.ndarray:
        return self._worth(np.bincount(column), (self._sums(column) ** 2).sum(axis=1))

    def _worth(self, counts: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Returns what values add to the merit, from their objects' counts and the squared norms of their sums."""
        objects, components = self.points.shape
        shares, overfit = counts.clip(1, objects - 1) / objects, components / objects
        explained = (squares / (objects**2 * shares * (1 - shares)) - overfit) / (1 - overfit)
        return entr(shares) * crispness(shares, explained) ** self.power - VALUE_COST / objects


def _clarity(worth: np.ndarray, counts: np.ndarray) -> float:
    """Returns the share of an attribute's entropy that counts."""
    return max(float(worth.sum()), 0) / max(float(entr(counts / counts.sum()).sum()), 1e-9)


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


def recurrence(vectors: np.ndarray) -> np.ndarray:
    """Measures whether an attribute's values are combinations, as "two ovals" is of a number and a shape.

    If so, the step from a value to its nearest neighbour recurs between two other values, side by side with it.

    Args:
        vectors: `[values, components]`, not whitened.

    Returns:
        For each value, the largest cosine between its step and one beside it. Steps along one line do not count.

    >>> square, line = np.array([[0, 0], [0, 1], [2, 0], [2, 1]]), np.array([[0], [1], [2], [3]])
    >>> recurrence(square).tolist(), recurrence(line).tolist()
    ([1.0, 1.0, 1.0, 1.0], [0.0, 0.0, 0.0, 0.0])
    """
    distances, cosines = squareform(pdist(vectors).clip(1e-9)), np.zeros(len(vectors))
    np.fill_diagonal(distances, np.inf)
    for value, nearest in enumerate(distances.argmin(axis=1)):
        along = vectors @ (vectors[value] - vectors[nearest]) / distances[value, nearest]
        with_step = (along[:, None] - along) / distances
        others = ~np.isin(np.arange(len(vectors)), (value, nearest))
        cosines[value] = with_step[others & (abs(with_step[value]) < IN_LINE)][:, others].max(initial=0)
    return cosines
