"""The sender, up to the channel: from what it sees to one latent per round."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.encoders import ENCODERS
from ctd_jax.agents.layers import dense
from ctd_jax.settings import AgentSettings


def masked_mean(mask: Array, rows: Array) -> Array:
    """Returns for each row of `mask` the mean of the `rows` that it marks, as one matrix product."""
    weights = mask.astype(rows.dtype)
    return weights @ rows / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1)


class Sender(nn.Module):
    settings: AgentSettings

    @nn.compact
    def __call__(self, inputs: Array, targets: Array, distractors: Array | None, training: bool) -> Array:
        """Averages the encodings of each round's targets, and joins them to its distractors' if it has any."""
        encodings = ENCODERS[self.settings.encoder](self.settings, name="encoder")(inputs, training)
        latents = masked_mean(targets, encodings)
        if distractors is None:
            return latents
        both = jnp.concatenate([latents, masked_mean(distractors, encodings)], axis=-1)
        return dense(self.settings.latent, "contrast")(both)
