"""Searches for the attributes of the highest merit: many first guesses, and then local changes to the best of them."""

import dataclasses
import itertools
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from sklearn.cluster import kmeans_plusplus

from ctd_jax.discovery.additive import Model, Points, Values, refined, renumbered, sizes_of
from ctd_jax.discovery.information import total_correlation
from ctd_jax.discovery.merit import Merit
from ctd_jax.discovery.units import grouped, sparse_code

FEWEST_UNITS, GROWTH = 1.5, 2**0.5  # Sparse coding starts with so many units an attribute, and then tries ever more.
FIRST_CLUSTERS, LATER_CLUSTERS = (5, 12, 30, 72), 3  # For guesses that take one attribute after another.
FRESH_CLUSTERS = (2, 5, 12, 30)  # For finding one attribute afresh.
OBJECTS_PER_CLUSTER, SAMPLE_FOR_STARTS = 4, 1000
SOFTENING = 0.25  # Clusters are sought in components scaled by this power of their variance; 0.5 undoes the whitening.
COMPONENTS_PER_VALUE, FEWEST_COMPONENTS = 2, 16  # With many more, EM holds on to its mistakes.
STRICT, LENIENT = (2.0, 0.4), (1.0, 1.0)  # The power and the parsimony of a merit.
HELD_OUT = 0.25  # In nats, what independent attributes share once a fifth of their combinations are held out.
BEAM, ROUNDS = 3, 4
SAME, LEAST_GAIN = 0.002, 0.02  # In nats of merit.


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
    return Search(Merit(points, variances, *LENIENT, total_correlation(values)), length, cap, rng).improved(values)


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

    def improved(self, values: Values) -> Values:
        return self._climbed(self._judged(values), np.inf).values

    def best(self) -> Values:
        """Improves the best first guesses in turn, until two of them agree. Returns the best attributes."""
        first, *others = sorted(map(self._judged, self._first_guesses()), key=lambda guess: -guess.merit)[:BEAM]
        best = self._climbed(first, np.inf)
        for guess in others:
            guess = self._climbed(guess, best.merit)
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
            values = self._tidied(self._clusters(self.points, first)[:, None])
            for _ in range(1, self.length):
                values = self._tidied(np.column_stack([values, self._clusters(self._rest(values), LATER_CLUSTERS)]))
            yield values

    def _climbed(self, guess: Guess, known: float) -> Guess:
        """Keeps each change to one attribute that raises the merit. It stops early on reaching a `known` merit."""
        for _ in range(ROUNDS):
            before, weakest_first = guess.merit, np.argsort([self.merit.information(c) for c in guess.values.T])
            for change, place in itertools.product((self._halved, self._afresh), weakest_first.tolist()):
                if abs(guess.merit - known) < SAME:
                    return guess
                others = np.delete(guess.values, place, axis=1)
                for column in change(guess.values, place):
                    changed = self._judged(self._tidied(np.insert(others, place, column, axis=1)))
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

    def _halved(self, values: Values, place: int) -> list[np.ndarray]:
        """Splits each value of one attribute across the direction in which its objects' noise is largest."""
        leading, column = self._leading(values), values[:, place]
        model = Model.of(leading, values, sizes_of(values))
        noise = model.unexplained(leading, values) @ np.linalg.inv(np.linalg.cholesky(model.noise)).T
        halves = 2 * column
        for value in range(column.max() + 1):
            rows = noise[column == value]
            halves[column == value] += rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1] > 0
        return [halves]

    def _afresh(self, values: Values, place: int) -> list[np.ndarray]:
        """Replaces one attribute by clusters of what the others leave unexplained."""
        rest = self._rest(np.delete(values, place, axis=1))
        return [self._clusters(rest, count) for count in self._feasible(FRESH_CLUSTERS)]

    def _clusters(self, points: np.ndarray, count: int) -> np.ndarray:
        """k-means. SciPy's, unlike scikit-learn's, sums in the same order however many threads there are."""
        points = self._softened(points)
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
