"""RECON: the receiver rebuilds the one image that the sender saw. Distractors take part only in scoring."""

import flax.linen as nn
from jax import Array

from ctd_jax.agents.layers import dense
from ctd_jax.functional import reconstruction_loss
from ctd_jax.functional.distances import squared_distances
from ctd_jax.functional.rounds import View
from ctd_jax.games.ref import Ref


class Recon(Ref):
    """The receiver decodes the message into an image."""

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        """A candidate's score is minus its squared distance from the reconstruction, and the loss is equation 3."""
        candidates = inputs.reshape(len(inputs), -1)
        hidden = nn.relu(dense(self.agents.hidden or self.agents.latent, "decoder_hidden")(meanings))
        rebuilt = dense(candidates.shape[-1], "decoder_output")(hidden)
        distances = squared_distances(rebuilt.reshape(-1, candidates.shape[-1]), candidates)
        scores = -distances.reshape(*rebuilt.shape[:-1], len(candidates))
        return scores, reconstruction_loss(scores, view.targets)
