"""The receiver, after the channel: from a meaning to a score for each candidate."""

import flax.linen as nn
from jax import Array

from ctd_jax.agents.encoders import encodings_of
from ctd_jax.functional import unit
from ctd_jax.settings import AgentSettings


class Receiver(nn.Module):
    """The receiver's encoder and its scores. Its listening half is the channel's `read`."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, meanings: Array, inputs: Array, training: bool) -> Array:
        """Scores `[..., latent]` meanings against `[candidates, ...]` inputs, giving `[..., candidates]`."""
        encodings = encodings_of(inputs, self.settings, training)
        if self.settings.similarity == "cosine":
            meanings, encodings = unit(meanings), unit(encodings)
        return self.settings.logit_scale * meanings @ encodings.T
