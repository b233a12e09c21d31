"""The receiver, after the channel: from a meaning to a score for each candidate."""

import flax.linen as nn
from jax import Array

from ctd_jax.agents.encoders import similarities
from ctd_jax.settings import AgentSettings


class Receiver(nn.Module):
    """The receiver's encoder and its scores. Its listening half is the channel's `read`."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, meanings: Array, inputs: Array, training: bool) -> Array:
        """Scores `[..., latent]` meanings against `[candidates, ...]` inputs, giving `[..., candidates]`."""
        return similarities(meanings, inputs, self.settings, training)
