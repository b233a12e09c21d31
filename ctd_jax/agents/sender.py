"""The sender, up to the channel: from what it sees to one latent per round."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.encoders import encodings_of
from ctd_jax.agents.layers import dense
from ctd_jax.functional import masked_mean
from ctd_jax.settings import AgentSettings


class Sender(nn.Module):
    """The sender's encoder. Its speaking half is the channel's `send`."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, inputs: Array, targets: Array, distractors: Array | None, training: bool) -> Array:
        """Averages the encodings of each round's targets, and joins them to its distractors' if it has any."""
        encodings = encodings_of(inputs, self.settings, training)
        latents = masked_mean(targets, encodings)
        if distractors is None:
            return latents
        both = jnp.concatenate([latents, masked_mean(distractors, encodings)], axis=-1)
        return dense(self.settings.latent, "contrast")(both)
