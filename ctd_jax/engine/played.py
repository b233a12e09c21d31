"""What happened in rounds that were played without training."""

from typing import NamedTuple

import numpy as np


class Played(NamedTuple):
    """What happened in each round, as `[seeds, rounds, ...]`. The first of a round's `scores` is its target's."""

    words: np.ndarray
    mask: np.ndarray
    scores: np.ndarray
    task_loss: np.ndarray
    channel_loss: np.ndarray

    @property
    def correct(self) -> np.ndarray:
        return wins(self.scores)

    @property
    def messages(self) -> list[list[int]]:
        """One seed's word ids, for each round."""
        return [words[mask].tolist() for words, mask in zip(self.words, self.mask, strict=True)]


def wins(scores: np.ndarray) -> np.ndarray:
    """Tells whether the first candidate scores above all others. A tie counts as wrong."""
    return scores[..., 0] > scores[..., 1:].max(axis=-1)
