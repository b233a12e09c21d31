"""The codebook channel (section 3.2), with the four keys of docs/explanation/beyond.md that lift the paper's limits."""

from collections.abc import Mapping
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from ctd_jax.channels.base import Channel
from ctd_jax.channels.message import Message, Reading
from ctd_jax.errors import UserError
from ctd_jax.functional import count_words, init_words, nearest_words, quantise_as, restarts, unit, vocabulary
from ctd_jax.functional.distances import nearness
from ctd_jax.functional.pursuit import follow_strengths, pursue, worth_saying
from ctd_jax.functional.vectors import mean_where, widened
from ctd_jax.kernels import quick_key
from ctd_jax.settings import ChannelSettings
from ctd_jax.settings.reading import When, is_set, reads

LAST_RESTART = 0.8  # Share of a stage after which a restarted word would have no time to settle.
IMITATION_SCALE = 10.0  # Turns cosines into logits.
FIXED = When("channel.adaptive_vocabulary is off", lambda run: not run.settings.channel.adaptive_vocabulary)
RESTARTS_DEAD = When("channel.restarts is dead", lambda run: run.settings.channel.restarts == "dead")


@reads(Channel, channel="distance usage_decay beta1 beta2 ema", training="continuous_share")
@reads(channel="repeats adaptive_length adaptive_vocabulary send_indices")
@reads(channel="restarts", when=FIXED)
@reads(channel="dead_usage", when=RESTARTS_DEAD)
@reads(channel="dead_usage merge_cosine split_cosine", when=is_set("channel.adaptive_vocabulary"))
@reads(channel="stop_below", when=is_set("channel.adaptive_length"))
class Codebook(Channel):
    """A message is the code words nearest to the sender's latent, and the receiver averages them."""

    has_codebook: ClassVar[bool] = True
    listening: ClassVar[tuple[str, ...]] = ("embeddings",)

    @classmethod
    def words_for(cls, settings: ChannelSettings, concepts: int) -> int:
        """A vocabulary that adapts gets room for two words a concept."""
        return super().words_for(settings, 2 * concepts if settings.adaptive_vocabulary else concepts)

    def setup(self) -> None:
        shape = (self.num_words, self.latent)
        self.codebook = self.variable("params", "words", self._initial_words)
        self.usage = self.variable("stats", "usage", jnp.zeros, self.num_words)
        # Only matching pursuit reads these. Every codebook keeps them, so that it can take that up after DECOMPOSE.
        self.strengths = self.variable("stats", "strengths", jnp.ones, self.num_words)
        if self.settings.adaptive_vocabulary:
            self.live = self.variable("stats", "live", self._initially_live)
        if self.settings.send_indices:
            self.embeddings = self.param("embeddings", nn.initializers.normal(0.02), shape)

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        settings = self.settings
        self.check_latents(latents)
        ids, mask = self._choose(latents, length)
        latents, codebook = self._project(latents), self._project(self.codebook.value)
        dictionary = 0.0 if settings.ema else 1.0
        said = quantise_as(ids, latents, codebook, mask, dictionary=dictionary, commitment=settings.beta2, blend=blend)
        message = Message(
            ids, codebook[ids], jnp.ones(ids.shape, bool) if mask is None else mask, settings.beta1 * said.loss
        )
        if not settings.send_indices:
            return message._replace(vectors=said.vectors) if training else message
        vectors = self.spell(ids, ended=False).vectors
        if not training:
            return message._replace(vectors=vectors)
        # The receiver's own vectors go forward, and their gradient comes back to the latent as it is.
        return message._replace(
            vectors=vectors + blend * (latents - stop_gradient(latents))[:, None],
            shortcut=Reading(latents[None], jnp.full((1, len(latents)), 1 - blend)),
        )

    def spell(self, words: Array, ended: bool) -> Message:
        vectors = self._project(self.embeddings if self.settings.send_indices else self.codebook.value)[words]
        return Message(words, vectors, jnp.ones(words.shape, bool), jnp.zeros(len(words)))

    def usable_words(self) -> Array:
        return self.live.value > 0 if self.settings.adaptive_vocabulary else super().usable_words()

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        """The mean cross-entropy of the message's words, under a softmax of their cosines with the latent."""
        log_probs = jax.nn.log_softmax(IMITATION_SCALE * unit(latents) @ stop_gradient(unit(self.codebook.value)).T)
        return -mean_where(jnp.take_along_axis(log_probs, message.words, axis=1), message.mask)

    def read(self, message: Message) -> Reading:
        return super().read(message).beside(message.shortcut)

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        settings, codebook = self.settings, self._project(self.codebook.value)
        counts, total = count_words(message.words, self.num_words, message.mask), jnp.maximum(message.mask.sum(), 1)
        shares = counts / total
        usage = restarts.average_usage(self.usage.value, shares.sum(axis=0), settings.usage_decay)
        rates = (1 - settings.usage_decay) / (jnp.maximum(usage, 1e-12) * total)
        self.strengths.value = follow_strengths(self.strengths.value, unit(codebook), latents, counts, rates)
        latents = self._project(latents)
        if settings.ema:
            codebook = restarts.follow_latents(codebook, usage, latents, shares, settings.usage_decay)
        if not settings.adaptive_vocabulary:
            codebook, usage = self._restart(codebook, usage, latents, progress)
        elif message.words.shape[1] == 1:  # A composite latent says nothing of how many words are needed.
            codebook, usage = self._adapt(codebook, usage, latents, progress)
        self.codebook.value, self.usage.value = codebook, usage

    @nn.nowrap
    def check_length(self, length: int) -> None:
        if length > self.num_words and not self.settings.repeats:
            raise UserError(
                f"A message of {length} words is longer than the codebook of {self.num_words}, and words do not "
                "repeat; lower channel.message_length or raise channel.num_words."
            )

    @nn.nowrap
    def message_length(self, phrase_length: int) -> int:
        """A sender that chooses its length may say twice the longest phrase, so the limit tells it nothing."""
        if self.settings.message_length or not self.settings.adaptive_length:
            return super().message_length(phrase_length)
        return 2 * phrase_length if self.settings.repeats else min(2 * phrase_length, self.num_words)

    @nn.nowrap
    def longest_message(self, phrase_length: int) -> int:
        length = self.message_length(phrase_length)
        return length if self.settings.repeats else min(length, self.num_words)

    @nn.nowrap
    def summary(self, stats: Mapping[str, np.ndarray]) -> dict[str, float]:
        return {"live_words": int(stats["live"].sum())} if self.settings.adaptive_vocabulary else {}

    def _initial_words(self) -> Array:
        return init_words(self.make_rng("params"), self.num_words, self.latent)

    def _initially_live(self) -> Array:
        return jnp.ones(self.num_words)

    def _choose(self, latents: Array, length: int) -> tuple[Array, Array | None]:
        """Returns `[rounds, length]` word ids, and which of them are said unless all are."""
        settings, codebook = self.settings, self._project(self.codebook.value)
        live = self.live.value > 0 if settings.adaptive_vocabulary else None
        mask = (
            None if live is None or settings.repeats else jnp.tile(jnp.arange(length) < live.sum(), (len(latents), 1))
        )
        # With indices no receiver pushes the code words apart, and the nearest ones would include look-alikes.
        if length == 1 or not (settings.repeats or settings.adaptive_length or settings.send_indices):
            return self._nearest(latents, length, live), mask
        atoms = self.strengths.value[:, None] * unit(codebook)
        allowed = jnp.ones(self.num_words, bool) if live is None else live
        ids, presences = jax.vmap(lambda latent: pursue(latent, atoms, allowed, length, settings.repeats))(latents)
        if not settings.adaptive_length:
            return ids, mask
        worthwhile = jax.vmap(worth_saying, (0, None))(presences, settings.stop_below)
        return ids, worthwhile if mask is None else mask & worthwhile

    def _nearest(self, latents: Array, length: int, live: Array | None) -> Array:
        """No unit vector lies far from the others, so for cosines one matrix product is precise enough."""
        codebook = self.codebook.value
        if self.settings.distance != "cosine":
            return jax.vmap(lambda latent: nearest_words(latent, codebook, length, live))(latents)
        scores = jax.vmap(nearness, (0, None, None))(unit(widened(latents)), unit(widened(codebook)), live)
        return jax.lax.top_k(scores, length)[1]

    def _restart(self, codebook: Array, usage: Array, latents: Array, progress: Array) -> tuple[Array, Array]:
        settings = self.settings
        if settings.restarts == "C-CB":
            key = quick_key(self.make_rng("channel"))
            return restarts.pull_to_anchors(key, codebook, usage, latents, settings.usage_decay), usage
        if settings.restarts == "dead":
            threshold = jnp.where(progress < LAST_RESTART, settings.dead_usage, 0.0)
            return restarts.restart_dead_word(codebook, usage, latents, threshold)
        return codebook, usage

    def _adapt(self, codebook: Array, usage: Array, latents: Array, progress: Array) -> tuple[Array, Array]:
        settings = self.settings
        words = vocabulary.retire(vocabulary.Vocabulary(codebook, usage, self.live.value > 0), settings.dead_usage)
        words = vocabulary.merge(words, settings.merge_cosine)
        words = vocabulary.split(words, latents, jnp.where(progress < LAST_RESTART, settings.split_cosine, -jnp.inf))
        self.live.value = words.live.astype(float)
        return words.words, words.usage

    def _project(self, vectors: Array) -> Array:
        return unit(vectors) if self.settings.distance == "cosine" else vectors
