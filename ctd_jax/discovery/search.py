"""Searches for the attributes of the highest merit: many first guesses, and then local changes to the best of them."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr
from sklearn.cluster import kmeans_plusplus

from ctd_jax.discovery.additive import Model, Points, Values, refined, renumbered, sizes_of
from ctd_jax.discovery.information import combined, shared_by_splits, total_correlation
from ctd_jax.discovery.merit import Merit
from ctd_jax.discovery.units import grouped, sparse_code

FEWEST_UNITS, GROWTH = 1.5, 2**0.5  # Sparse coding starts with so many units an attribute, and then tries ever more.
FIRST_CLUSTERS, LATER_CLUSTERS = (5, 12, 30, 72), 3  # For guesses that take one attribute after another.
FRESH_CLUSTERS, FAINT_CLUSTERS = (2, 12, 30), (5, 6, 8)  # For finding one attribute afresh.
OBJECTS_PER_CLUSTER, SAMPLE_FOR_STARTS = 4, 1000
SOFTENING = 0.25  # Clusters are sought in components scaled by this power of their variance; 0.5 undoes the whitening.
COMPONENTS_PER_VALUE, FEWEST_COMPONENTS = 2, 16  # With many more, EM holds on to its mistakes.
STRICT, LENIENT = (2.0, 0.4), (1.0, 1.0)  # The power and the parsimony of a merit.
HELD_OUT = 0.25  # In nats, what independent attributes share once a fifth of their combinations are held out.
GIVEN_AWAY = 0.7  # Two values are one if the other attributes tell this share of which of them an object has.
BEAM, ROUNDS = 3, 4
SAME, LEAST_GAIN = 0.002, 0.02  # In nats of merit.

Change = Callable[[Values, int], Iterator[Values]]  # From values and an attribute's place to other values to try.


def find_attributes(points: Points, variances: np.ndarray, length: int, cap: int, rng: np.random.Generator) -> Values:
    """Finds attributes under a strict merit, and then their further values under a lenient one.

    The lenient merit alone would pack two attributes into one, to make room for a vague one such as the lighting. The
    strict merit alone leaves values merged if they are rare or close together.

    Args:
        points: `[objects, components]`.
        variances: `[components]`, before whitening.
        length: the number of attributes.
        cap: the most values that they may have in all. It is at least two for each.
        rng: draws the starts.

    Returns:
        `[objects, length]` values.
    """
    values = Search(Merit(points, variances, *STRICT, HELD_OUT), length, cap, rng).best()
    lenient = Merit(points, variances, *LENIENT, total_correlation(values))
    values = without_combinations(points, variances, Search(lenient, length, cap, rng).with_more_values(values))
    return _reassigned(values, dataclasses.replace(lenient, allowance=0))


def _reassigned(values: Values, merit: Merit) -> Values:
    """Runs EM in just as many components as the values span, and keeps the result if it is better.

    With more components than combinations, EM can keep a whole combination under the wrong value.
    """
    sizes = sizes_of(values)
    if math.prod(sizes) > merit.points.shape[1]:
        return values
    again = refined(merit.points[:, : sum(sizes) - len(sizes)], values, sizes, 10)
    whole = sizes_of(renumbered(again)) == sizes
    return again if whole and merit(again) > merit(values) + SAME else values


def without_combinations(points: Points, variances: np.ndarray, values: Values) -> Values:
    """Merges a value with its nearest neighbour, if the other attributes together tell which of the two an object has.

    The merit can miss this, since it allows for what attributes share when combinations are held out.
    """
    model = Model.of(points, values, sizes_of(values))
    for place, vectors in enumerate(np.split(model.vectors * np.sqrt(variances), np.cumsum(model.sizes[:-1]))):
        if len(vectors) <= 2 or len(model.sizes) == 1:
            continue
        column, others = values[:, place], combined(*np.delete(values, place, axis=1).T)
        distances = squareform(pdist(vectors)) + np.diag(np.full(len(vectors), np.inf))
        nearest, shares = distances.argmin(axis=1), np.bincount(column) / len(column)
        at_stake = entr(shares) + entr(shares[nearest]) - entr(shares + shares[nearest])
        if (given_away := shared_by_splits(column, nearest, others) > GIVEN_AWAY * at_stake).any():
            value = np.where(given_away, distances.min(axis=1), np.inf).argmin()
            fewer = renumbered(_replaced(values, place, np.where(column == value, nearest[value], column)))
            return without_combinations(points, variances, fewer)
    return values


class Guess(NamedTuple):
    merit: float
    values: Values


@dataclasses.dataclass(frozen=True)
class Search:
    """One search for attributes.

    Attributes:
        merit: judges attributes, and holds the points.
        length: the number of attributes.
        cap: the most values that they may have in all. It is at least two for each.
        rng: draws the starts.
    """

    merit: Merit
    length: int
    cap: int
    rng: np.random.Generator

    @property
    def points(self) -> Points:
        return self.merit.points

    def with_more_values(self, values: Values) -> Values:
        return self._climbed(self._judged(values), [self._halved]).values

    def best(self) -> Values:
        """Improves the best first guesses in turn, until two of them agree. Returns the best attributes."""
        first, *others = sorted(map(self._judged, self._first_guesses()), key=lambda guess: -guess.merit)[:BEAM]
        changes = self._halved, self._without_rarest, self._afresh, self._unpacked
        best = self._climbed(first, changes)
        for guess in others:
            guess = self._climbed(guess, changes, best.merit)
            if abs(guess.merit - best.merit) < SAME:
                break
            best = guess if guess.merit > best.merit else best
        return best.values

    def _first_guesses(self) -> Iterator[Values]:
        """Sparse coding works only if its units are about as many as the true values, so it tries many numbers."""
        count = FEWEST_UNITS * self.length
        while count <= min(GROWTH * self.points.shape[1], GROWTH * self.cap, len(self.points) / OBJECTS_PER_CLUSTER):
            leading = self._softened(self.points)[:, : int(count)]
            units = sparse_code(leading / leading.std(), int(count), self.length, self.rng)
            yield self._tidied(grouped(units, self.length, self.merit))
            count *= GROWTH
        for first in self._feasible(FIRST_CLUSTERS):
            values = self._tidied(self._clusters(self._softened(self.points), first)[:, None])
            for _ in range(1, self.length):
                values = self._tidied(np.column_stack([values, self._next_attribute(values)]))
            yield values

    def _climbed(self, guess: Guess, changes: Sequence[Change], known: float = np.inf) -> Guess:
        """Keeps each change that raises the merit. It stops early on reaching a `known` merit."""
        for _ in range(ROUNDS):
            before, weakest_first = guess.merit, np.argsort([self.merit.information(c) for c in guess.values.T])
            for change, place in itertools.product(changes, weakest_first.tolist()):
                if abs(guess.merit - known) < SAME:
                    return guess
                for values in change(guess.values, place):
                    changed = self._judged(self._tidied(values))
                    guess = changed if changed.merit > guess.merit else guess
            if guess.merit < before + LEAST_GAIN:
                break
        return guess

    def _judged(self, values: Values) -> Guess:
        return Guess(self.merit(values), values)

    def _tidied(self, values: Values) -> Values:
        """Alternates EM with merging values. The last step of EM has all components."""
        values = self._filled(values)
        leading = self._leading(values)
        for steps in (5, 3):
            values = self.merit.merged(self._filled(refined(leading, values, sizes_of(values), steps)), self.cap)
        return self._filled(refined(self.points, values, sizes_of(values), 1))

    def _filled(self, values: Values) -> Values:
        """Drops unused values. An attribute that is left with one is replaced by a cut across a component."""
        values = renumbered(values)
        for place in np.flatnonzero(values.max(axis=0) == 0):
            values[:, place] = self.points[:, place % self.points.shape[1]] > 0
        return values

    def _halved(self, values: Values, place: int) -> Iterator[Values]:
        """Splits each value of one attribute across the direction in which its objects' noise is largest."""
        leading, column = self._leading(values), values[:, place]
        model = Model.of(leading, values, sizes_of(values))
        noise = model.unexplained(leading, values) @ np.linalg.inv(np.linalg.cholesky(model.noise)).T
        halves = 2 * column
        for value in range(column.max() + 1):
            rows = noise[column == value]
            halves[column == value] += rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1] > 0
        yield _replaced(values, place, halves)

    def _without_rarest(self, values: Values, place: int) -> Iterator[Values]:
        """Leaves it to EM to share out one value's objects. Outliers from all other values cannot be merged away."""
        if len(counts := np.bincount(column := values[:, place])) > 2:
            yield _replaced(values, place, np.where(column == counts.argmin(), counts.argmax(), column))

    def _afresh(self, values: Values, place: int) -> Iterator[Values]:
        """Replaces one attribute by clusters of what the others leave unexplained.

        An attribute of little variance shows only in a few whitened components, and only to some starts.
        """
        rest = self._rest(np.delete(values, place, axis=1))
        spaces = (self._softened(rest), FRESH_CLUSTERS), (rest[:, : sum(sizes_of(values))], FAINT_CLUSTERS)
        for space, counts in spaces:
            yield from (_replaced(values, place, self._clusters(space, count)) for count in self._feasible(counts))

    def _unpacked(self, values: Values, place: int) -> Iterator[Values]:
        """Merges some values of one attribute, and finds the weakest other afresh, which those may have hidden."""
        others = [other for other in range(self.length) if other != place]
        size = sizes_of(values)[place]
        for fewer in (size - drop for drop in (1, 2) if others and size - drop > 2):
            weakest = min(others, key=lambda other: self.merit.information(values[:, other]))
            coarser = _replaced(values, place, self.merit.merged(values[:, [place]], fewer)[:, 0])
            yield _replaced(coarser, weakest, self._next_attribute(np.delete(coarser, weakest, axis=1)))

    def _next_attribute(self, values: Values) -> np.ndarray:
        return self._clusters(self._softened(self._rest(values)), LATER_CLUSTERS)

    def _clusters(self, points: np.ndarray, count: int) -> np.ndarray:
        """k-means. SciPy's, unlike scikit-learn's, sums in the same order however many threads there are."""
        some = self.rng.permutation(points)[:SAMPLE_FOR_STARTS].astype(float)
        starts = kmeans_plusplus(some, count, random_state=int(self.rng.integers(2**31)))[0].astype(points.dtype)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # A cluster may end up empty.
            return kmeans2(points, starts, minit="matrix", check_finite=False)[1].astype(int)

    def _feasible(self, counts: tuple[int, ...]) -> list[int]:
        most = max(min(len(self.points) // OBJECTS_PER_CLUSTER, self.cap), 2)
        return sorted({min(count, most) for count in counts})

    def _rest(self, values: Values) -> np.ndarray:
        """Returns what some attributes leave unexplained of the points."""
        if not values.size:
            return self.points
        return Model.of(self.points, values, sizes_of(values)).unexplained(self.points, values)

    def _leading(self, values: Values) -> Points:
        return self.points[:, : max(FEWEST_COMPONENTS, COMPONENTS_PER_VALUE * sum(sizes_of(values)))]

    def _softened(self, points: np.ndarray) -> np.ndarray:
        return points * (self.merit.variances**SOFTENING).astype(np.float32)


def _replaced(values: Values, place: int, column: np.ndarray) -> Values:
    return np.insert(np.delete(values, place, axis=1), place, column, axis=1)
