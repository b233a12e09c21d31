"""The leading principal components of some features, each with variance 1."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.decomposition import PCA

from ctd_jax.errors import UserError

NEGLIGIBLE = 1e-7  # Of the largest variance. Smaller components are rounding.


class Whitening(NamedTuple):
    """PCA whitening. A call maps `[objects, size]` features to `[objects, components]` points."""

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray  # As shares of their sum.

    @classmethod
    def of(cls, features: np.ndarray, rank: int) -> Self:
        if not np.ptp(features, axis=0).any():
            raise UserError(f"All {len(features):,} training objects look the same, so they have no concepts to find.")
        fitted = PCA(min(rank, *features.shape), random_state=0).fit(features.astype(float))
        kept = fitted.explained_variance_ > NEGLIGIBLE * fitted.explained_variance_[0]
        variances = fitted.explained_variance_[kept] * (1 - 1 / len(features))
        return cls(fitted.mean_, fitted.components_[kept].T / np.sqrt(variances), variances / variances.sum())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.mean) @ self.axes).astype(np.float32)

    def scaled(self, features: np.ndarray) -> np.ndarray:
        """Returns the components unwhitened, but scaled to a mean variance of 1."""
        return self(features) * np.sqrt(self.variances * len(self.variances))
