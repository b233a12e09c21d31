"""A codebook of which each seed uses only some words, so that seeds with different vocabularies have one shape."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.base import Message
from ctd_jax.channels.codebook import IMITATION_SCALE, Codebook
from ctd_jax.functional.vectors import mean_where, unit


class MaskedCodebook(Codebook):
    """Acts as a codebook of just the words that its statistic `live` marks.

    It chooses words as an adaptive vocabulary does, but the marks never change.
    """

    @classmethod
    def like(cls, codebook: Codebook) -> Self:
        settings = dataclasses.replace(codebook.settings, adaptive_vocabulary=True)
        return cls(settings, codebook.num_words, codebook.latent)

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        logits = IMITATION_SCALE * unit(latents) @ jax.lax.stop_gradient(unit(self.codebook.value)).T
        log_probs = jax.nn.log_softmax(jnp.where(self.usable_words(), logits, jnp.finfo(logits.dtype).min / 2))
        return -mean_where(jnp.take_along_axis(log_probs, message.words, axis=1), message.mask)

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """To a restart, the other words look like busy copies of a live one, and an even share is that of the live."""
        super().revise(latents, message, progress)
        live, words, share = self.usable_words(), self.codebook.value, self.live.value.mean()
        copies = jnp.where(live[:, None], words, words[live.argmax()])
        usage = jnp.where(live, self.usage.value * share, jnp.inf)
        restarted, usage = self._restart(copies, usage, self._project(latents), progress)
        self.codebook.value = jnp.where(live[:, None], restarted, words)
        self.usage.value = jnp.where(live, usage / share, 0)

    def _adapt(self, codebook: Array, usage: Array, latents: Array, progress: Array) -> tuple[Array, Array]:
        return codebook, usage
