"""When a seed has stopped improving on validation."""

from collections.abc import Sequence

import numpy as np

LEAST_GAIN = 0.01  # The share by which a loss must fall to count as better.
NEGLIGIBLE = 5e-3  # A fall by less than this never counts, so that a loss near 0 does not go on for ever.


def has_stalled(losses: np.ndarray, steps: Sequence[int], patience: int) -> np.ndarray:
    """Marks the seeds that have at some point gone `patience` steps without a better loss.

    Args:
        losses: `[seeds, validations]`.
        steps: the step of each validation.
        patience: at 0, no seed ever stalls.

    >>> has_stalled(np.array([[3.0, 2.0, 2.0, 1.0], [4.0, 3.0, 2.0, 1.0]]), [0, 10, 20, 30], 10).tolist()
    [True, False]
    """
    best, since, stalled = np.full(len(losses), np.inf), np.zeros(len(losses)), np.full(len(losses), False)
    for step, loss in zip(steps, losses.T if patience else (), strict=False):
        better = loss + np.maximum(LEAST_GAIN * np.abs(loss), NEGLIGIBLE) < best
        best, since = np.where(better, loss, best), np.where(better, step, since)
        stalled |= step - since >= patience
    return stalled
