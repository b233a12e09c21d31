"""What happened in rounds that were played without training."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array


class Played(NamedTuple):
    """What happened in each round, as `[seeds, rounds, ...]`. The first of a round's `scores` is its target's.

    `marks` holds, by name, any further ways in which the game judges a round.
    """

    words: np.ndarray
    mask: np.ndarray
    scores: np.ndarray
    task_loss: np.ndarray
    channel_loss: np.ndarray
    marks: dict[str, np.ndarray] | None = None

    @property
    def correct(self) -> np.ndarray:
        return wins(self.scores)

    @property
    def binary(self) -> np.ndarray:
        """Each round's accuracy where a positive score says "target". The target and the distractors weigh alike."""
        return ((self.scores[..., 0] > 0) + (self.scores[..., 1:] <= 0).mean(axis=-1)) / 2

    @property
    def messages(self) -> list[list[int]]:
        """One seed's word ids, for each round."""
        return [words[mask].tolist() for words, mask in zip(self.words, self.mask, strict=True)]


def wins(scores: np.ndarray) -> np.ndarray:
    """Tells whether the first candidate scores above all others. A tie counts as wrong."""
    return scores[..., 0] > scores[..., 1:].max(axis=-1)


def noise_of(block: Array | int) -> dict[str, Array]:
    """Returns Flax's `rngs` for a numbered block of scored rounds. Every seed and pair meets the same noise."""
    return {"channel": jax.random.fold_in(jax.random.key(0, impl="threefry2x32"), block)}
