"""A point as a sum of one vector for its value of each attribute, plus Gaussian noise of any covariance."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

LEAST_NOISE = 0.01  # Of whitened variance, for data that the sum explains wholly.
RIDGE = 1e-5  # Each attribute's shares sum to 1, so the vectors are not unique without it.
COOLING = (1.0, 0.5, 0.25, 0.1, 0.03, 0.0, 0.0)  # For a new object, the share of the points' variance taken as noise.

Points: TypeAlias = np.ndarray  # [objects, components], whitened on exactly these objects.
Values: TypeAlias = np.ndarray  # [objects, attributes], each counted from 0 within its attribute.
Beliefs: TypeAlias = np.ndarray  # [values, objects], the probability that an object has a value.


class Model(NamedTuple):
    """An additive model of points.

    Attributes:
        sizes: how many values each attribute has.
        vectors: `[values, components]`, what each value adds to a point.
        noise: `[components, components]`, the covariance of what the sum leaves unexplained.
        shares: `[values]`, the share of objects that have each.
    """

    sizes: tuple[int, ...]
    vectors: np.ndarray
    noise: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, points: Points, values: Values, sizes: Sequence[int]) -> Self:
        return cls.fitted(points, one_hots(values, sizes), sizes)

    @classmethod
    def fitted(cls, points: Points, beliefs: Beliefs, sizes: Sequence[int]) -> Self:
        """The M step of mean-field EM."""
        shares = beliefs.mean(axis=1, dtype=float)
        together, sums = ((beliefs @ other).astype(float) / len(points) for other in (beliefs.T, points))
        for rows in _rows_of_attributes(sizes):
            together[rows, rows] = np.diag(shares[rows])
        vectors = np.linalg.solve(together + RIDGE * np.eye(len(shares)), sums)
        return cls(tuple(sizes), vectors, (1 + LEAST_NOISE) * np.eye(points.shape[1]) - sums.T @ vectors, shares)

    def updated(self, points: np.ndarray, beliefs: Beliefs) -> Beliefs:
        """The E step: the beliefs about each attribute in turn, given those about the others."""
        weighted = np.linalg.solve(self.noise, self.vectors.T).T
        overlaps = (weighted @ self.vectors.T).astype(np.float32)
        biases = (np.log(self.shares.clip(1e-30)) - np.diag(overlaps) / 2).astype(np.float32)
        evidence, beliefs = weighted.astype(np.float32) @ points.T + biases[:, None], beliefs.copy()
        for rows in _rows_of_attributes(self.sizes):
            overlaps[rows, rows] = 0
            logits = evidence[rows] - overlaps[rows] @ beliefs
            odds = np.exp(np.maximum(logits - logits.max(axis=0), -30))  # Subnormal numbers would slow every product.
            beliefs[rows] = odds / odds.sum(axis=0)
        return beliefs

    def values(self, points: np.ndarray) -> Values:
        """Returns the likeliest values of any points. The noise is lowered in steps, so that no early guess sticks."""
        beliefs = np.repeat(self.shares[:, None].astype(np.float32), len(points), axis=1)
        for heat in COOLING:
            noise = (1 - heat) * self.noise + heat * np.eye(len(self.noise))
            beliefs = self._replace(noise=noise).updated(points, beliefs)
        return _likeliest(beliefs, self.sizes)

    def unexplained(self, points: Points, values: Values) -> np.ndarray:
        return points - one_hots(values, self.sizes).T @ self.vectors.astype(np.float32)


def refined(points: Points, values: Values, sizes: Sequence[int], steps: int) -> Values:
    """Mean-field EM: fits the model to the values, and the values to the model."""
    beliefs = one_hots(values, sizes)
    for _ in range(steps):
        beliefs = Model.fitted(points, beliefs, sizes).updated(points, beliefs)
    return _likeliest(beliefs, sizes)


def one_hots(values: Values, sizes: Sequence[int]) -> Beliefs:
    rows = [np.arange(size)[:, None] == column for column, size in zip(values.T, sizes, strict=True)]
    return np.vstack(rows, dtype=np.float32)


def sizes_of(values: Values) -> list[int]:
    return (values.max(axis=0) + 1).tolist()


def renumbered(values: Values) -> Values:
    """Drops the values that no object has.

    >>> renumbered(np.array([[4, 1], [0, 1], [4, 2]])).tolist()
    [[1, 0], [0, 0], [1, 1]]
    """
    return np.array([(np.cumsum(np.bincount(column) > 0) - 1)[column] for column in values.T]).T


def _rows_of_attributes(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _likeliest(beliefs: Beliefs, sizes: Sequence[int]) -> Values:
    return np.array([beliefs[rows].argmax(axis=0) for rows in _rows_of_attributes(sizes)]).T
