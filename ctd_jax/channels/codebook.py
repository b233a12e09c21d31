"""The codebook channel: a message is the `length` code words nearest to the sender's latent (section 3.2)."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ctd_jax.channels import restarts
from ctd_jax.channels.base import Channel, Message, straight_through, unit
from ctd_jax.channels.pursuit import follow_strengths
from ctd_jax.errors import UserError

LAST_RESTART = 0.8  # Share of a stage after which a restarted word would have no time to settle.


def nearest_words(latent: Array, codebook: Array, length: int) -> Array:
    """Returns the ids of the `length` code words closest to `latent`, closest first."""
    chex.assert_rank([latent, codebook], [1, 2])
    return jax.lax.top_k(2 * codebook @ latent - jnp.sum(codebook**2, axis=-1), length)[1]


def codebook_loss(latent: Array, words: Array, dictionary: Array | float, commitment: Array | float) -> Array:
    """Equation 1 with a weight on each term, averaged over dimensions and over the message's words."""
    chex.assert_rank([latent, words], [1, 2])
    pull_words = jnp.mean((stop_gradient(latent) - words) ** 2)
    pull_latent = jnp.mean((latent - stop_gradient(words)) ** 2)
    return dictionary * pull_words + commitment * pull_latent


class Codebook(Channel):
    def setup(self) -> None:
        shape, bound = (self.num_words, self.latent), 1 / self.num_words
        self.codebook = self.variable(
            "params", "words", lambda: jax.random.uniform(self.make_rng("params"), shape, minval=-bound, maxval=bound)
        )
        self.usage = self.variable("stats", "usage", jnp.zeros, self.num_words)
        # Only matching pursuit reads these. Every codebook keeps them, so that it can take that up after DECOMPOSE.
        self.strengths = self.variable("stats", "strengths", jnp.ones, self.num_words)

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        latents, codebook = self._project(latents), self._project(self.codebook.value)
        ids = jax.vmap(nearest_words, (0, None, None))(latents, codebook, length)
        words = codebook[ids]
        loss = jax.vmap(codebook_loss, (0, 0, None, None))(
            latents, words, 0.0 if self.settings.ema else 1.0, self.settings.beta2 * blend
        )
        vectors = straight_through(latents[:, None], words, blend) if training else words
        return Message(ids, vectors, jnp.ones(ids.shape, bool), self.settings.beta1 * loss)

    def spell(self, words: Array, ended: bool) -> Message:
        vectors = self._project(self.codebook.value)[words]
        return Message(words, vectors, jnp.ones(words.shape, bool), jnp.zeros(len(words)))

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        settings, codebook = self.settings, self._project(self.codebook.value)
        counts, total = self._counts(message)
        shares = counts / total
        usage = restarts.average_usage(self.usage.value, shares.sum(axis=0), settings.usage_decay)
        rates = (1 - settings.usage_decay) / (jnp.maximum(usage, 1e-12) * total)
        self.strengths.value = follow_strengths(self.strengths.value, unit(codebook), latents, counts, rates)
        latents = self._project(latents)
        if settings.ema:
            codebook = restarts.follow_latents(codebook, usage, latents, shares, settings.usage_decay)
        self.codebook.value, self.usage.value = self._restart(codebook, usage, latents, message, progress)

    @nn.nowrap
    def check_length(self, length: int) -> None:
        if length > self.num_words:
            raise UserError(
                f"A message of {length} words is longer than the codebook of {self.num_words}, and words do not "
                "repeat; lower channel.message_length or raise channel.num_words."
            )

    def _counts(self, message: Message) -> tuple[Array, Array | int]:
        """Returns how often each round says each word, and the total."""
        return jax.nn.one_hot(message.words, self.num_words).sum(axis=1), message.words.size

    def _restart(
        self, codebook: Array, usage: Array, latents: Array, message: Message, progress: Array
    ) -> tuple[Array, Array]:
        settings = self.settings
        if settings.restarts == "C-CB":
            key = self.make_rng("channel")
            return restarts.pull_to_anchors(key, codebook, usage, latents, settings.usage_decay), usage
        if settings.restarts == "dead":
            threshold = jnp.where(progress < LAST_RESTART, settings.dead_usage, 0.0)
            return restarts.restart_dead_word(codebook, usage, latents, threshold)
        return codebook, usage

    def _project(self, vectors: Array) -> Array:
        return unit(vectors) if self.settings.distance == "cosine" else vectors
