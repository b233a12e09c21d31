"""When a seed has stopped improving on validation."""

from collections.abc import Sequence

import numpy as np

LEAST_GAIN = 0.01  # The share by which a loss must fall to count as better.
NEGLIGIBLE = 5e-3  # A fall by less than this never counts, so that a loss near 0 does not go on for ever.
FLAWLESS = 0.01  # Validation cannot tell states apart whose losses are nearer to 0 than this.
FINAL_RATE = 0.4  # Multiplies the learning rate of a seed that goes on with its `final_decay`.


def is_flawless(losses: np.ndarray) -> np.ndarray:
    """Marks the validation losses that leave nothing to gain. Of such states the latest is kept."""
    return np.abs(losses) < FLAWLESS


def count_plateaus(losses: np.ndarray, steps: Sequence[int], patience: int) -> np.ndarray:
    """Counts how often each seed has gone `patience` steps without a better loss. After each time it starts afresh.

    Args:
        losses: `[seeds, validations]`.
        steps: the step of each validation.
        patience: at 0, there is never a plateau.

    >>> count_plateaus(np.array([[3.0, 2.0, 2.0, 1.0], [4.0, 3.0, 2.0, 1.0]]), [0, 10, 20, 30], 10).tolist()
    [1, 0]
    """
    best, since, counts = np.full(len(losses), np.inf), np.zeros(len(losses)), np.zeros(len(losses), int)
    for step, loss in zip(steps, losses.T if patience else (), strict=False):
        with np.errstate(invalid="ignore"):  # A diverged seed is reported, not warned about.
            better = loss + np.maximum(LEAST_GAIN * np.abs(loss), NEGLIGIBLE) < best
        best, since = np.where(better, loss, best), np.where(better, step, since)
        stalled = step - since >= patience
        best, since, counts = np.where(stalled, np.inf, best), np.where(stalled, step, since), counts + stalled
    return counts
