"""The sender, up to the channel: from what it sees to one latent per round."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.encoders import mean_encodings
from ctd_jax.agents.layers import dense
from ctd_jax.settings import AgentSettings


class Sender(nn.Module):
    """The sender's encoder. Its speaking half is the channel's `send`."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, inputs: Array, targets: Array, distractors: Array | None, training: bool) -> Array:
        """Averages the encodings of each round's targets, and joins them to its distractors' if it has any."""
        if distractors is None:
            return mean_encodings(targets, inputs, self.settings, training)
        means = mean_encodings(jnp.vstack([targets, distractors]), inputs, self.settings, training)
        both = jnp.hstack(jnp.split(means, 2))
        return dense(self.settings.latent, "contrast")(both)
