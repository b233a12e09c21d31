"""The sender, up to the channel: from what it sees to one latent per round."""

from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.encoders import encodings_of, mean_encodings
from ctd_jax.agents.layers import Dense
from ctd_jax.settings import AgentSettings


class Sender(nn.Module):
    """The sender's encoder. Its speaking half is the channel's `send`."""

    settings: AgentSettings

    @nn.compact
    def __call__(self, inputs: Array, targets: Array, distractors: Array | None, training: bool) -> Array:
        """Averages the encodings of each round's targets, and joins them to its distractors' if it has any."""
        return _latents(self.settings, inputs, targets, distractors, training)

    @nn.compact
    def with_encodings(
        self, inputs: Array, targets: Array, distractors: Array | None, training: bool
    ) -> tuple[Array, Array]:
        """Returns the latents, and the encoding of each input."""
        encodings = encodings_of(inputs, self.settings, training)
        return _latents(replace(self.settings, encoded=True), encodings, targets, distractors, training), encodings


def _latents(
    settings: AgentSettings, inputs: Array, targets: Array, distractors: Array | None, training: bool
) -> Array:
    if distractors is None:
        return mean_encodings(targets, inputs, settings, training)
    means = mean_encodings(jnp.vstack([targets, distractors]), inputs, settings, training)
    return Dense(settings.latent, name="contrast")(jnp.hstack(jnp.split(means, 2)))
