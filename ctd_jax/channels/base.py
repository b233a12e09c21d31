"""What every channel provides: a way to say a latent in words and a way to read the words."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels.part import CODEBOOK, RECEIVER, SENDER, Part
from ctd_jax.functional import straight_through, unit
from ctd_jax.functional.noise import arrival_order, other_words
from ctd_jax.settings import ChannelSettings

__all__ = ["Channel", "Message", "Reading", "straight_through", "unit"]


class Reading(NamedTuple):
    """What the receiver understands at each point where a message may stop, and the chance that it stops there."""

    meanings: Array  # [stops, rounds, latent]
    weights: Array  # [stops, rounds]

    def beside(self, shortcut: "Reading | None") -> "Reading":
        """Adds the latents of a continuous start as one more stop, and leaves the others what weight remains."""
        if shortcut is None:
            return self
        return Reading(
            jnp.concatenate([self.meanings, shortcut.meanings]),
            jnp.concatenate([self.weights * (1 - shortcut.weights), shortcut.weights]),
        )


class Message(NamedTuple):
    """A batch of messages.

    Attributes:
        words: `[rounds, length]` word ids.
        vectors: `[rounds, length, size]`, which is what the receiver gets.
        mask: `[rounds, length]`, true for the words that were sent.
        penalty: `[rounds]`, the channel's own term of the loss.
        ends: `[rounds, length]` chance that each place holds the end token, for channels that have one.
        log_prob: `[rounds]` log-probability of the message, for channels that learn from it.
        shortcut: the latents and their share of the loss, for channels whose continuous start bypasses the words.
    """

    words: Array
    vectors: Array
    mask: Array
    penalty: Array
    ends: Array | None = None
    log_prob: Array | None = None
    shortcut: Reading | None = None


class Channel(Part):
    """Base of all channels. Variables outside the optimiser go in the `stats` collection.

    Attributes:
        has_words: whether messages are discrete, and so have language scores.
        has_codebook: whether the parameter `words` holds code words, which a run then saves and shows.
        reads_in_order: whether a network reads the words, which takes `agents.lstm_logit_scale`.
        trains_sender: if false, the sender's encoder always uses its running statistics.
        speaking: the variables and layers that the sender owns, beside those whose names begin with `sender`.
        listening: the same for the receiver. What neither owns is the codebook's, which both read.
    """

    settings: ChannelSettings
    num_words: int
    latent: int
    has_words: ClassVar[bool] = True
    has_codebook: ClassVar[bool] = False
    reads_in_order: ClassVar[bool] = False
    trains_sender: ClassVar[bool] = True
    speaking: ClassVar[tuple[str, ...]] = ()
    listening: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def words_for(cls, settings: ChannelSettings, concepts: int) -> int:
        """Returns `num_words` for a world with so many concepts."""
        return settings.num_words or concepts

    @property
    def vocabulary(self) -> int:
        """Word ids are below this."""
        return self.num_words

    @property
    def can_end(self) -> bool:
        """Whether a message that stops early has an end token."""
        return False

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        """Says each latent in at most `length` words. `blend` rises from 0 to 1 as the continuous start ends."""
        raise NotImplementedError

    def spell(self, words: Array, ended: bool) -> Message:
        """Returns the message that `send` gives when it says these `[rounds, length]` ids. `load` and noise need it."""
        raise NotImplementedError

    def transmit(self, message: Message) -> Message:
        """Returns what arrives under `channel.noise`, `drop` and `shuffle`. An end token always does.

        A word that is dropped leaves a blank, whose vector is zero, at the end. No gradient passes a replaced one.
        """
        settings = self.settings
        if not (self.has_words and (settings.noise or settings.drop or settings.shuffle)):
            return message
        draws = jax.random.uniform(self.make_rng("channel"), (5, *message.words.shape))
        words, vectors, mask, ends = message.words, message.vectors, message.mask, message.ends
        replaced, dropped = mask & (draws[0] < settings.noise), mask & (draws[1] < settings.drop)
        if settings.noise:
            words = jnp.where(replaced, other_words(words, self.usable_words(), draws[2]), words)
            spelled = jax.lax.stop_gradient(self.spell(words, ended=False).vectors)
            vectors = jnp.where(replaced[..., None], spelled, vectors)
        parts = (
            words,
            vectors * ~dropped[..., None],
            mask & ~dropped,
            None if ends is None else ends * ~(replaced | dropped),
        )
        if settings.drop or settings.shuffle:
            order = arrival_order(mask, dropped, draws[3, :, 0] < settings.shuffle, draws[4])
            parts = jax.tree.map(lambda part: part[jnp.arange(len(order))[:, None], order], parts)
        return message._replace(words=parts[0], vectors=parts[1], mask=parts[2], ends=parts[3])

    def usable_words(self) -> Array:
        """Marks the word ids that noise may put in a message."""
        return jnp.ones(self.vocabulary, bool)

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        """Returns for each round how far the latent is from being said as another sender's `message`."""
        own = self.send(latents, message.words.shape[1], jnp.ones(()), True)
        return jnp.sum(jnp.sum((own.vectors - message.vectors) ** 2, axis=-1) * message.mask, axis=1)

    def read(self, message: Message) -> Reading:
        """Pools the bag of word vectors, which is what lets one-word training transfer to longer messages."""
        mask = message.mask[..., None]
        meaning = jnp.sum(message.vectors * mask, axis=1) / jnp.maximum(mask.sum(axis=1), 1)
        return Reading(meaning[None], jnp.ones((1, len(meaning))))

    def loss(self, message: Message, task_loss: Array, training: bool) -> Array:
        """Returns what the channel adds to each round's task loss."""
        return message.penalty

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """Changes the channel's variables after an optimiser step. `progress` runs from 0 to 1 over a stage."""

    @nn.nowrap
    def message_length(self, phrase_length: int) -> int:
        """Returns the most words that a composite message has."""
        return self.settings.message_length or phrase_length

    @nn.nowrap
    def longest_message(self, phrase_length: int) -> int:
        """Is `message_length`, within what the channel can say. A run that scores only D has not checked that."""
        return self.message_length(phrase_length)

    @nn.nowrap
    def check_length(self, length: int) -> None:
        """Raises `UserError` if messages of `length` words are impossible."""

    @nn.nowrap
    def owner_of(self, name: str) -> str:
        """Returns who owns one of the channel's variables or layers: `sender`, `receiver` or `codebook`."""
        if name in self.speaking or name.startswith(SENDER):
            return SENDER
        return RECEIVER if name in self.listening or name.startswith(RECEIVER) else CODEBOOK

    @nn.nowrap
    def summary(self, stats: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Returns further results, given one seed's `stats` of this channel."""
        return {}
