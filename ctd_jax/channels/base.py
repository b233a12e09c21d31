"""What every channel provides: a way to say a latent in words and a way to read the words."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels.message import Message, Reading, Turn
from ctd_jax.channels.part import RECEIVER, SENDER, Part
from ctd_jax.errors import UserError
from ctd_jax.functional import straight_through
from ctd_jax.functional.noise import arrival_order, other_words
from ctd_jax.functional.types import Latents, Losses, Scalar, Variables, WordIds
from ctd_jax.settings import ChannelSettings, options
from ctd_jax.settings.keys import unknown_key
from ctd_jax.settings.options import PerSeed, is_on
from ctd_jax.settings.reading import Declaration, conditions_of, declaration_of, reads

__all__ = ["Channel", "straight_through"]


# A config turns these into a channel's class and its arguments, so a channel built in Python has no use for them.
BUILDING_KEYS = ("kind", "num_words", "message_length", "roles")


@reads(channel="num_words message_length noise drop", evaluation="curves")
class Channel(Part):
    """Base of all channels. A subclass supplies `send` and `spell`, and a game calls the channel itself.

    A subclass says with `ctd_jax.reads` which keys of `settings` it uses. Otherwise it is taken to use them all.

    A channel joins two agents. The variables that its class lists in `speaking` and `listening` are theirs, and are
    frozen, reset and multiplied with them. The others, such as a codebook, are shared.

    Attributes:
        num_words: the size of the vocabulary that was asked for.
        latent: the size of the vectors that the speaker gives and the listener gets.
        length: the most words that a message has.
        speaker, listener: the names of the two agents.
        shared_name: what a stage calls the shared variables. By default that is the channel's name among the agents.
        settings: the keys of the config's section `channel`. `configure` sets them.
        blend: rises from 0 to 1 as a stage's continuous start ends. Training sets it.
        has_words: whether messages are discrete, and so have language scores.
        has_codebook: whether the parameter `words` holds code words, which a run then saves and shows.
        reads_in_order: whether a network reads the words, which takes `agents.lstm_logit_scale`.
        trains_sender: if false, the sender of a standard game always uses its running statistics.
        speaking: the variables and layers that the speaker owns, beside those whose names begin with `sender`.
        listening: the same for the listener and `receiver`.
    """

    num_words: int
    latent: int
    length: int = 1
    speaker: str = SENDER
    listener: str = RECEIVER
    shared_name: str = ""
    settings: ChannelSettings = ChannelSettings()
    blend: Scalar = 1.0

    has_words: ClassVar[bool] = True
    has_codebook: ClassVar[bool] = False
    reads_in_order: ClassVar[bool] = False
    trains_sender: ClassVar[bool] = True
    speaking: ClassVar[tuple[str, ...]] = ()
    listening: ClassVar[tuple[str, ...]] = ()

    def __call__(self, latents: Latents, training: bool) -> Turn:
        """Has the speaker say `[rounds, latent]` latents, and the listener read what arrives.

        Args:
            latents: what to say in each round.
            training: samples or relaxes the words, so that the speaker can learn. Otherwise they are the likeliest.
        """
        message = self.send(latents, self.length, jnp.asarray(self.blend, float), training)
        if message.words.ndim != 2 or not jnp.issubdtype(message.words.dtype, jnp.integer):
            raise UserError(
                f"{type(self).__name__}.send gave words of type {message.words.dtype} and shape {message.words.shape}; "
                "give [rounds, length] integers."
            )
        return Turn(message, latents, self.read(self.transmit(message)), self.speaker, "/".join(self.path))

    @nn.nowrap
    def configure(self, **keys: float | str | PerSeed) -> Self:
        """Returns the channel with other options.

        Args:
            keys: those of the config's section `channel` that this channel reads, such as `noise=0.1`.
        """
        self.check_options(keys)
        return self.clone(settings=options.build(self.settings, keys, "", unknown_key))

    @nn.nowrap
    def check_options(self, keys: Iterable[str] | None = None) -> None:
        """Raises `UserError` for an option that this channel never reads.

        Args:
            keys: names in the section `channel`. By default, those to which its `settings` give another value.
        """
        name, defaults = type(self).__name__, vars(ChannelSettings(kind=self.settings.kind))
        known = [key for key in defaults if conditions_of(f"channel.{key}", self.keys_read())]
        known = [key for key in known if key not in BUILDING_KEYS]
        for key in [key for key in defaults if getattr(self.settings, key) != defaults[key]] if keys is None else keys:
            if key in ("num_words", "message_length"):
                raise UserError(f"{name} has no option {key}; give its sizes as {name}(num_words, latent, length).")
            if key not in known:
                raise UserError(f"{name} has no option {key}; its options are {', '.join(known) or 'none'}.")

    @classmethod
    def keys_read(cls) -> Declaration:
        """Returns the config keys that it declares, or else all that a channel may read."""
        anything = reads(Channel, "channel", stage="temperature_factor", training="continuous_share")
        return declaration_of(cls, anything)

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

    @nn.nowrap
    def check_latents(self, latents: Latents) -> None:
        """Raises `UserError` unless they are `[rounds, latent]`."""
        if latents.shape[1:] != (self.latent,):
            name = type(self).__name__
            raise UserError(f"{name} takes [rounds, {self.latent}] latents, but was given {latents.shape}.")

    def send(self, latents: Latents, length: int, blend: Array, training: bool) -> Message:
        """Says each latent in at most `length` words. `blend` rises from 0 to 1 as the continuous start ends."""
        raise NotImplementedError

    def spell(self, words: WordIds, ended: bool) -> Message:
        """Returns the message that `send` gives when it says these ids. Noise, `load` and cross-play need it."""
        raise UserError(f"{type(self).__name__} cannot rebuild a message from word ids; give it the method `spell`.")

    def receive(self, words: WordIds, mask: Array) -> Message:
        """Returns the message of another channel's word ids, of which those in `mask` were sent."""
        message = self.spell(words, ended=False)
        return message._replace(vectors=message.vectors * mask[..., None], mask=mask)

    def transmit(self, message: Message) -> Message:
        """Returns what arrives under `channel.noise`, `drop` and `shuffle`. An end token always does.

        A word that is dropped leaves a blank, whose vector is zero, at the end. No gradient passes a replaced one.
        """
        settings = self.settings
        if not (self.has_words and any(map(is_on, (settings.noise, settings.drop, settings.shuffle)))):
            return message
        draws = jax.random.uniform(self.make_rng("channel"), (5, *message.words.shape))
        words, vectors, mask, ends = message.words, message.vectors, message.mask, message.ends
        replaced, dropped = mask & (draws[0] < settings.noise), mask & (draws[1] < settings.drop)
        if is_on(settings.noise):
            words = jnp.where(replaced, other_words(words, self.usable_words(), draws[2]), words)
            spelled = jax.lax.stop_gradient(self.spell(words, ended=False).vectors)
            vectors = jnp.where(replaced[..., None], spelled, vectors)
        parts = (
            words,
            vectors * ~dropped[..., None],
            mask & ~dropped,
            None if ends is None else ends * ~(replaced | dropped),
        )
        if is_on(settings.drop) or is_on(settings.shuffle):
            order = arrival_order(mask, dropped, draws[3, :, 0] < settings.shuffle, draws[4])
            parts = jax.tree.map(lambda part: part[jnp.arange(len(order))[:, None], order], parts)
        return message._replace(words=parts[0], vectors=parts[1], mask=parts[2], ends=parts[3])

    def usable_words(self) -> Array:
        """Marks the word ids that noise may put in a message."""
        return jnp.ones(self.vocabulary, bool)

    def imitation_loss(self, latents: Latents, message: Message) -> Array:
        """Returns for each round how far the latent is from being said as another sender's `message`."""
        said = self.send(latents, message.words.shape[1], jnp.ones(()), True)
        return jnp.sum(jnp.sum((said.vectors - message.vectors) ** 2, axis=-1) * message.mask, axis=1)

    def read(self, message: Message) -> Reading:
        """Pools the bag of word vectors, which is what lets one-word training transfer to longer messages."""
        mask = message.mask[..., None]
        meaning = jnp.sum(message.vectors * mask, axis=1) / jnp.maximum(mask.sum(axis=1), 1)
        return Reading(meaning[None], jnp.ones((1, len(meaning))))

    def loss(self, message: Message, task_loss: Losses, training: bool) -> Losses:
        """Returns what the channel adds to each round's task loss."""
        return message.penalty

    def revise(self, latents: Latents, message: Message, progress: Array) -> None:
        """Changes the channel's variables after an optimiser step. `progress` runs from 0 to 1 over a stage."""

    @nn.nowrap
    def evidence(self, variables: Variables, latents: np.ndarray, words: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Returns `[rounds, vocabulary]`, how well each word fits each round, given this channel's `variables`.

        That is a latent's cosine with each code word or, without a codebook, 1 for the `words` that were said.
        """
        if not self.has_codebook:
            evidence = np.zeros((len(words), self.vocabulary), np.float32)
            evidence[np.nonzero(mask)[0], words[mask]] = 1
            return evidence
        code_words = _unit(np.asarray(variables["params"]["words"]))
        cosines = _unit(latents.reshape(-1, code_words.shape[1])) @ code_words.T
        by_role = cosines.reshape(len(words), -1, len(code_words))  # With roles, the first is the whole object's.
        live = np.asarray(variables.get("stats", {}).get("live", 1.0))
        return live * by_role[:, bool(self.settings.roles) :].max(axis=1)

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
    def owner_of(self, variable: str) -> str | None:
        """Returns the agent that owns one of the channel's variables or layers, or None if both share it."""
        if variable in self.speaking or variable.startswith(SENDER):
            return self.speaker
        return self.listener if variable in self.listening or variable.startswith(RECEIVER) else None

    @nn.nowrap
    def scheduled(self, blend: Scalar, temperature_factor: Scalar = 1.0) -> Self:
        """Returns the channel as it is at one step of a stage."""
        temperature = self.settings.temperature * temperature_factor
        return self.clone(blend=blend, settings=replace(self.settings, temperature=temperature))  # type: ignore[arg-type]

    @nn.nowrap
    def without_noise(self) -> Self:
        return self.clone(settings=replace(self.settings, noise=0.0, drop=0.0, shuffle=0.0))

    @nn.nowrap
    def summary(self, stats: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Returns further results, given one seed's `stats` of this channel."""
        return {}


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
