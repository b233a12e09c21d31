"""Tree reconstruction error (Andreas, 2019), with addition as the composition and squared distance as the error."""

import numpy as np
from scipy import linalg, sparse

from ctd_jax.metrics.corpus import ABSENT, Sequences, bags_of

MAX_CONCEPTS = 2000  # The fit inverts a matrix of this size.


def reconstruction_errors(messages: Sequences, phrases: Sequences) -> dict[str, float | None]:
    """Measures the share of the messages' variance that no sum of one vector per concept explains.

    Args:
        messages, phrases: the encoded corpus.

    Returns:
        `tre`, for which a message is a one-hot vector at each place, and `tre_bag`, for which it is its words' counts.
        They are None if the messages never vary, or there are over `MAX_CONCEPTS` concepts.
    """
    rounds, words = len(phrases.codes), len(messages.symbols)
    if len(phrases.symbols) > MAX_CONCEPTS or not words:
        return {"tre": None, "tre_bag": None}
    with_constant = np.hstack([phrases.codes, np.full((rounds, 1), len(phrases.symbols), phrases.codes.dtype)])
    parts = bags_of(with_constant, len(phrases.symbols) + 1).astype(float)
    inverse = linalg.pinvh((parts.T @ parts).toarray(), rtol=1e-11)

    def squares(vectors: sparse.csr_array) -> np.ndarray:
        """Returns the sums of squares about the fit and about the mean."""
        moments, total = parts.T @ vectors, float(vectors.data @ vectors.data)
        return total - np.array(
            [(moments @ moments.T).multiply(inverse).sum(), np.sum(vectors.sum(axis=0) ** 2.0) / rounds]
        )

    def share(residual: float, variance: float) -> float | None:
        return round(max(float(residual / variance), 0.0), 12) if variance > 1e-6 else None

    by_place = sum(squares(bags_of(place[:, None], words)) for place in messages.codes.T if (place != ABSENT).any())
    return {"tre": share(*np.asarray(by_place)), "tre_bag": share(*squares(messages.bags()))}
