"""A point as a sum of one vector for its value of each attribute, plus Gaussian noise of any covariance."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

LEAST_NOISE = 1e-3  # Of whitened variance, for data that the sum explains wholly.
SWEEPS = 2

Points: TypeAlias = np.ndarray  # [objects, components], whitened features.
Values: TypeAlias = np.ndarray  # [objects, attributes], each counted from 0 within its attribute.


class Model(NamedTuple):
    """An additive model of points.

    Attributes:
        sizes: how many values each attribute has.
        vectors: `[values, components]`, what each value adds to a point.
        precision: `[components, components]`, the inverse covariance of the noise.
        readout: `[values, components]`, a linear regression from a point to its one-hot values.
        shares: `[values]`, the share of objects that have each.
    """

    sizes: tuple[int, ...]
    vectors: np.ndarray
    precision: np.ndarray
    readout: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, points: Points, values: Values, sizes: Sequence[int]) -> Self:
        indicators = one_hots(values, sizes)
        sums = indicators.T @ points
        vectors = np.linalg.pinv(indicators.T @ indicators, 1e-9, hermitian=True) @ sums
        noise = points - indicators @ vectors
        precision = np.linalg.inv(noise.T @ noise / len(points) + LEAST_NOISE * np.eye(points.shape[1]))
        return cls(tuple(sizes), vectors, precision, sums / len(points), indicators.mean(axis=0))

    def values(self, points: Points, start: Values | None = None) -> Values:
        """Gives each attribute in turn its likeliest value given the others, from `start` or from a regression."""
        ends = np.cumsum(self.sizes)[:-1]
        if start is None:
            guesses = np.split(points @ self.readout.T + self.shares, ends, axis=1)
            start = np.column_stack([scores.argmax(axis=1) for scores in guesses])
        values, noise = start.copy(), self.unexplained(points, start)
        attributes = list(zip(np.split(self.vectors, ends), np.split(self.shares.clip(1e-30), ends), strict=True))
        for _ in range(SWEEPS):
            for column, (vectors, shares) in zip(values.T, attributes, strict=True):
                noise += vectors[column]
                weighed = vectors @ self.precision
                column[:] = (noise @ weighed.T - (weighed * vectors).sum(axis=1) / 2 + np.log(shares)).argmax(axis=1)
                noise -= vectors[column]
        return values

    def unexplained(self, points: Points, values: Values) -> np.ndarray:
        return points - one_hots(values, self.sizes) @ self.vectors


def one_hots(values: Values, sizes: Sequence[int]) -> np.ndarray:
    return np.hstack([np.eye(size)[column] for column, size in zip(values.T, sizes, strict=True)])


def refined(points: Points, values: Values, sizes: Sequence[int], steps: int) -> Values:
    """Hard EM: fits the model to the values, and the values to the model."""
    for _ in range(steps):
        values = Model.of(points, values, sizes).values(points, values)
    return values
