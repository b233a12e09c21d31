"""The codebook with the paper's limits lifted, each by its own key. docs/beyond.md explains and measures them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ctd_jax.channels import vocabulary
from ctd_jax.channels.base import Message, Reading, straight_through, unit
from ctd_jax.channels.codebook import LAST_RESTART, Codebook, codebook_loss
from ctd_jax.channels.pursuit import pursue, worth_saying


class OpenCodebook(Codebook):
    def setup(self) -> None:
        super().setup()
        if self.settings.adaptive_vocabulary:
            self.live = self.variable("stats", "live", jnp.ones, self.num_words)
        if self.settings.send_indices:
            self.embeddings = self.param("embeddings", nn.initializers.normal(0.02), (self.num_words, self.latent))

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        settings = self.settings
        ids, mask = self._choose(latents, length)
        latents, codebook = self._project(latents), self._project(self.codebook.value)
        each_word = jax.vmap(jax.vmap(codebook_loss, (None, 0, None, None)), (0, 0, None, None))
        losses = each_word(latents, codebook[ids][:, :, None], 0.0 if settings.ema else 1.0, settings.beta2 * blend)
        message = self.spell(ids, ended=False)._replace(mask=mask, penalty=settings.beta1 * losses.mean(1, where=mask))
        if not training:
            return message
        if not settings.send_indices:
            return message._replace(vectors=straight_through(latents[:, None], message.vectors, blend))
        # The receiver's own vectors go forward, and their gradient comes back to the latent as it is.
        return message._replace(
            vectors=message.vectors + blend * (latents - stop_gradient(latents))[:, None],
            shortcut=Reading(latents[None], jnp.full((1, len(latents)), 1 - blend)),
        )

    def spell(self, words: Array, ended: bool) -> Message:
        message = super().spell(words, ended)
        if self.settings.send_indices:
            return message._replace(vectors=self._project(self.embeddings)[words])
        return message

    def read(self, message: Message) -> Reading:
        return super().read(message).beside(message.shortcut)

    @nn.nowrap
    def check_length(self, length: int) -> None:
        if not self.settings.repeats:
            super().check_length(length)

    @nn.nowrap
    def message_length(self, phrase_length: int) -> int:
        """A sender that chooses its length may say twice the longest phrase, so the limit tells it nothing."""
        if self.settings.message_length or not self.settings.adaptive_length:
            return super().message_length(phrase_length)
        return 2 * phrase_length if self.settings.repeats else min(2 * phrase_length, self.num_words)

    @property
    def _live(self) -> Array:
        return self.live.value > 0 if self.settings.adaptive_vocabulary else jnp.ones(self.num_words, bool)

    def _choose(self, latents: Array, length: int) -> tuple[Array, Array]:
        """Returns `[rounds, length]` word ids, and which of them are said."""
        settings, live, codebook = self.settings, self._live, self._project(self.codebook.value)
        mask = jnp.tile(settings.repeats | (jnp.arange(length) < live.sum()), (len(latents), 1))
        # With indices no receiver pushes the code words apart, and the nearest ones would include look-alikes.
        if length == 1 or not (settings.repeats or settings.adaptive_length or settings.send_indices):
            nearness = 2 * self._project(latents) @ codebook.T - jnp.sum(codebook**2, axis=-1)
            return jax.lax.top_k(jnp.where(live, nearness, -jnp.inf), length)[1], mask
        atoms = self.strengths.value[:, None] * unit(codebook)
        ids, presences = jax.vmap(lambda latent: pursue(latent, atoms, live, length, settings.repeats))(latents)
        if settings.adaptive_length:
            mask &= jax.vmap(worth_saying, (0, None))(presences, settings.stop_below)
        return ids, mask

    def _counts(self, message: Message) -> tuple[Array, Array | int]:
        counts = jax.nn.one_hot(message.words, self.num_words).sum(axis=1, where=message.mask[..., None])
        return counts, message.mask.sum()

    def _restart(
        self, codebook: Array, usage: Array, latents: Array, message: Message, progress: Array
    ) -> tuple[Array, Array]:
        settings = self.settings
        if not settings.adaptive_vocabulary:
            return super()._restart(codebook, usage, latents, message, progress)
        if message.words.shape[1] > 1:  # A composite latent is far from every word, and says nothing of their number.
            return codebook, usage
        words = vocabulary.retire(vocabulary.Vocabulary(codebook, usage, self._live), settings.dead_usage)
        words = vocabulary.merge(words, settings.merge_cosine)
        words = vocabulary.split(words, latents, jnp.where(progress < LAST_RESTART, settings.split_cosine, -jnp.inf))
        self.live.value = words.live.astype(float)
        return words.words, words.usage
