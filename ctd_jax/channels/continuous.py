"""The continuous channel: the latent itself is the message. It bounds accuracy, and has no language to score."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.base import Channel
from ctd_jax.channels.message import Message
from ctd_jax.settings.reading import reads


@reads()
class Continuous(Channel):
    """Sends the latent itself."""

    has_words: ClassVar[bool] = False

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        shape = (len(latents), 1)
        return Message(jnp.zeros(shape, jnp.int32), latents[:, None], jnp.ones(shape, bool), jnp.zeros(len(latents)))
