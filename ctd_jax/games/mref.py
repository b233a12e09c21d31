"""MREF: the sender sees many targets, and the receiver picks one out of distractors (appendix A.1)."""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents import Receiver
from ctd_jax.games.base import Game, mean_where
from ctd_jax.games.rounds import Cast, View


def referential_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Equation 2 for each target against the round's distractors, averaged over its targets."""
    rivals = jax.nn.logsumexp(jnp.where(distractors, scores, -1e9), axis=-1, keepdims=True)
    return mean_where(jax.nn.softplus(rivals - scores), targets)


class Mref(Game):
    @staticmethod
    def cast(targets: int, distractors: int) -> Cast:
        return Cast(targets, 0, 1, distractors)

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        scores = Receiver(self.agents, name="receiver")(meanings, inputs, training)
        return scores, referential_loss(scores, view.targets, view.distractors)
