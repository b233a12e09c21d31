"""DIFF: both agents see targets and distractors, and the receiver labels each candidate (Mu and Goodman, 2021)."""

from typing import ClassVar

import flax.linen as nn
import jax
from jax import Array

from ctd_jax.agents import Receiver
from ctd_jax.games.base import Game, mean_where
from ctd_jax.games.rounds import Cast, View


def labelling_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Equation 4, with targets and distractors weighing half each however many a pool holds."""
    return (mean_where(jax.nn.softplus(-scores), targets) + mean_where(jax.nn.softplus(scores), distractors)) / 2


class Diff(Game):
    labels_candidates: ClassVar[bool] = True

    @staticmethod
    def cast(targets: int, distractors: int) -> Cast:
        return Cast(targets, distractors, targets, distractors)

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        threshold = self.agents.logit_scale * self.param("threshold", nn.initializers.zeros, ())
        scores = Receiver(self.agents, name="receiver")(meanings, inputs, training) - threshold
        return scores, labelling_loss(scores, view.targets, view.distractors)
