"""How much an object looks like those that a sender was trained on, so that it can say "I don't know"."""

from typing import NamedTuple

import numpy as np

COMPONENTS = 64
LEAST_VARIANCE = 1e-4  # In any direction, as a share of the mean variance.
DECLINE = 0.01  # By default a sender declines what is less familiar than this.


class Familiar(NamedTuple):
    """A Gaussian of training objects' features, as in probabilistic PCA (Tipping and Bishop, 1999).

    Attributes:
        mean: `[features]`.
        components: `[components, features]`, the principal directions.
        variances: `[components + 1]`, along each of them and then in every other direction.
        usual: the squared Mahalanobis distances of validation objects, in rising order.
    """

    mean: np.ndarray
    components: np.ndarray
    variances: np.ndarray
    usual: np.ndarray

    def distances(self, features: np.ndarray) -> np.ndarray:
        along = (features - self.mean) @ self.components.T
        rest = features - self.mean - along @ self.components
        return along**2 @ (1 / self.variances[:-1]) + (rest**2).sum(axis=1) / self.variances[-1]

    def familiarity(self, features: np.ndarray) -> np.ndarray:
        """Returns the share of validation objects that are stranger than each object.

        Beyond the strangest of them it falls in a line, and reaches 0 at twice that one's squared distance.

        >>> familiar = Familiar(np.zeros(1), np.zeros((0, 1)), np.ones(1), usual=np.array([1.0, 4.0, 9.0]))
        >>> familiar.familiarity(np.array([[0.0], [2.0], [-3.0], [5.0]])).tolist()
        [1.0, 0.5, 0.25, 0.0]
        """
        steps = np.concatenate([[0], self.usual, [2 * self.usual[-1] + 1e-6]])
        return np.interp(self.distances(features), steps, np.linspace(1, 0, len(steps)))


def fit_familiar(training: np.ndarray, validation: np.ndarray) -> Familiar:
    """Fits the Gaussian on training objects, and calibrates it on validation objects.

    Args:
        training, validation: each split's `[objects, features]`.
    """
    from sklearn.utils.extmath import randomized_svd  # Loaded agents do without this slow import.

    mean, (count, size) = training.mean(axis=0), training.shape
    rank = max(1, min(COMPONENTS, size, count // 4))
    _, lengths, components = randomized_svd(training - mean, rank, n_iter=2, random_state=0)
    along, total = lengths**2 / count, training.var(axis=0).sum()
    variances = np.append(along, (total - along.sum()) / max(size - rank, 1))
    familiar = Familiar(mean, components, variances.clip(LEAST_VARIANCE * total / size or 1), np.zeros(0))
    return familiar._replace(usual=np.sort(familiar.distances(validation)))
