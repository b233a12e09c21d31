"""Ours, not the paper's: in training the sender also plays the receiver's part, with its own message and pool.

A mean over many targets hides a mistake about any one of them. This makes the sender answer for each.
"""

from dataclasses import dataclass

import jax.numpy as jnp

from ctd_jax.agents.receiver import Receiver, similarities
from ctd_jax.channels import Reading
from ctd_jax.functional import View, referential_loss
from ctd_jax.functional.types import Encodings, Losses
from ctd_jax.settings.options import tunable
from ctd_jax.settings.reading import When, is_set, reads

SEES_OTHERS = When(
    "training.pooled is set or the game is diff",
    lambda run: run.settings.training.pooled or run.settings.game.kind == "diff",
)


@reads(agents="self_check", when=SEES_OTHERS)
@reads(Receiver, when=is_set("agents.self_check"))
@dataclass(frozen=True)
class SelfCheck:
    """Equation 2 over the sender's own encodings, times `weight`."""

    weight: float = tunable(1.0, 0)
    similarity: str = "cosine"
    logit_scale: float = tunable(10.0, 0)

    def __call__(self, reading: Reading, encodings: Encodings, view: View) -> Losses:
        scores = similarities(reading.meanings, encodings, self.similarity, self.logit_scale)
        losses = referential_loss(scores, view.targets, view.distractors)
        return self.weight * jnp.sum(reading.weights * losses, axis=0)
