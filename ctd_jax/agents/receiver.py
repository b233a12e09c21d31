"""The receiver, after the channel: from a meaning to a score for each candidate."""

import flax.linen as nn
from jax import Array

from ctd_jax.agents.encoders import ENCODERS
from ctd_jax.channels.base import unit
from ctd_jax.settings import AgentSettings


class Receiver(nn.Module):
    settings: AgentSettings

    @nn.compact
    def __call__(self, meanings: Array, inputs: Array, training: bool) -> Array:
        """Scores `[..., latent]` meanings against `[candidates, ...]` inputs, giving `[..., candidates]`."""
        encodings = ENCODERS[self.settings.encoder](self.settings, name="encoder")(inputs, training)
        if self.settings.similarity == "cosine":
            meanings, encodings = unit(meanings), unit(encodings)
        return self.settings.logit_scale * meanings @ encodings.T
