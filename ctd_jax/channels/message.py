"""What passes through a channel: a message, how its listener reads it, and the turn that holds both."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.functional.types import Latents, Meanings, WordIds


class Reading(NamedTuple):
    """What the receiver understands at each point where a message may stop, and the chance that it stops there."""

    meanings: Meanings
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

    words: WordIds
    vectors: Array
    mask: Array
    penalty: Array
    ends: Array | None = None
    log_prob: Array | None = None
    shortcut: Reading | None = None


@struct.dataclass
class Turn:
    """One agent's messages in a batch of rounds. Calling a channel returns this.

    Attributes:
        message: what was sent, before any noise.
        latents: what the speaker had to say.
        reading: what the listener made of what arrived.
        speaker: the name of the agent that spoke.
        channel: the name of the channel among the agents.
    """

    message: Message
    latents: Latents
    reading: Reading
    speaker: str = struct.field(pytree_node=False)
    channel: str = struct.field(pytree_node=False)

    @property
    def meaning(self) -> Latents:
        """`[rounds, latent]`: what the listener understood, averaged over the places where the message may stop."""
        return jnp.sum(self.reading.weights[..., None] * self.reading.meanings, axis=0)

    @property
    def word_lists(self) -> list[list[int]]:
        """The word ids of each round, as plain lists. It cannot be used in compiled code."""
        words, mask = np.asarray(self.message.words), np.asarray(self.message.mask)
        return [row[sent].tolist() for row, sent in zip(words, mask, strict=True)]
