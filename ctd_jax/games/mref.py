"""MREF: the sender sees many targets, and the receiver picks one out of distractors (appendix A.1)."""

from jax import Array

from ctd_jax.agents import Receiver
from ctd_jax.functional import referential_loss
from ctd_jax.functional.rounds import RoundSpec, View
from ctd_jax.games.base import Game, by_encodings


class Mref(Game):
    """The receiver picks a target that the sender did not see."""

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        return RoundSpec(targets, 0, 1, distractors)

    @by_encodings
    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        scores = Receiver(self.agents, name="receiver")(meanings, inputs, training)
        return scores, referential_loss(scores, view.targets, view.distractors)
