"""DIFF: both agents see targets and distractors, and the receiver labels each candidate (Mu and Goodman, 2021)."""

from typing import ClassVar

import flax.linen as nn
from jax import Array

from ctd_jax.agents import Receiver
from ctd_jax.functional import labelling_loss
from ctd_jax.functional.rounds import RoundSpec, View
from ctd_jax.games.base import Game, by_encodings


class Diff(Game):
    """The receiver says of each candidate whether it is a target."""

    labels_candidates: ClassVar[bool] = True

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        return RoundSpec(targets, distractors, targets, distractors)

    @by_encodings
    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        threshold = self.agents.logit_scale * self.param("threshold", nn.initializers.zeros, ())
        scores = Receiver(self.agents, name="receiver")(meanings, inputs, training) - threshold
        return scores, labelling_loss(scores, view.targets, view.distractors)
