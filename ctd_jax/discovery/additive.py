"""A point as a sum of one vector for its value of each attribute, plus Gaussian noise of any covariance."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

LEAST_NOISE = 1e-3  # Of whitened variance, for data that the sum explains wholly.
SWEEPS = 2


class Model(NamedTuple):
    """Values are `[objects, attributes]`, each counted from 0 within its attribute."""

    sizes: tuple[int, ...]
    vectors: np.ndarray
    precision: np.ndarray
    readout: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, values: np.ndarray, sizes: Sequence[int]) -> Self:
        marks = one_hots(values, sizes)
        pulls = marks.T @ points
        vectors = np.linalg.pinv(marks.T @ marks, 1e-9, hermitian=True) @ pulls
        noise = points - marks @ vectors
        precision = np.linalg.inv(noise.T @ noise / len(points) + LEAST_NOISE * np.eye(points.shape[1]))
        return cls(tuple(sizes), vectors, precision, pulls / len(points), marks.mean(axis=0))

    def values(self, points: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """Gives each attribute in turn its likeliest value given the others, from `start` or from a regression."""
        ends = np.cumsum(self.sizes)[:-1]
        if start is None:
            guesses = np.split(points @ self.readout.T + self.shares, ends, axis=1)
            start = np.column_stack([own.argmax(axis=1) for own in guesses])
        values, noise = start.copy(), self.unexplained(points, start)
        attributes = list(zip(np.split(self.vectors, ends), np.split(self.shares.clip(1e-30), ends), strict=True))
        for _ in range(SWEEPS):
            for column, (vectors, shares) in zip(values.T, attributes, strict=True):
                noise += vectors[column]
                weighed = vectors @ self.precision
                column[:] = (noise @ weighed.T - (weighed * vectors).sum(axis=1) / 2 + np.log(shares)).argmax(axis=1)
                noise -= vectors[column]
        return values

    def unexplained(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        return points - one_hots(values, self.sizes) @ self.vectors


def one_hots(values: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    return np.hstack([np.eye(size)[column] for column, size in zip(values.T, sizes, strict=True)])


def refined(points: np.ndarray, values: np.ndarray, sizes: Sequence[int], steps: int) -> np.ndarray:
    """Hard EM: fits the model to the values, and the values to the model."""
    for _ in range(steps):
        values = Model.of(points, values, sizes).values(points, values)
    return values
