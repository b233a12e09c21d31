"""The game and the agents of Li and Bowling (2019): both sample, and both learn by REINFORCE from a reward of 1 or 0.

The world and the language are small, so many rounds of a batch share an LSTM's state. Each such state is computed once.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax import kernels
from ctd_jax.channels import Message
from ctd_jax.errors import UserError
from ctd_jax.functional.rounds import Observations, Rounds, RoundSpec, pick_phrases, private_view
from ctd_jax.functional.sampler import RoundSampler
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games.base import Outcome
from ctd_jax.games.ref import Ref
from ctd_jax.settings import ChannelSettings, Json

RECEIVER_ENTROPY_BONUS = 0.05
FIXED_KEYS = ("network", "end_token", "diversity_bonus", "noise", "drop", "shuffle")
Choose = Callable[[int, Array], Array]  # Returns the words at a place, given their `[words, rounds]` log-probabilities.


class States(NamedTuple):
    """An LSTM's distinct states, and the row of each round's."""

    hidden: Array
    cell: Array
    rows: Array


class Agent(nn.Module):
    """An LSTM over one-hot words, with PyTorch's initial weights and its two biases."""

    concepts: int
    words: int
    width: int

    @nn.nowrap
    def uniform(self, name: str, fan_in: int, *shape: int) -> Array:
        return self.param(name, lambda key: jax.random.uniform(key, shape, minval=-1) / fan_in**0.5)

    def setup(self) -> None:
        self.inputs = self.uniform("inputs", self.width, self.words + 2, 4 * self.width)
        self.recurrent = self.uniform("recurrent", self.width, self.width, 4 * self.width)

    def table(self) -> Array:
        """Returns what each word adds to the gates, and last what an input of zeros does."""
        return np.hstack([np.eye(self.words + 1, self.words), np.ones((self.words + 1, 2))], dtype="f") @ self.inputs

    def after(self, states: States, words: Array, sums: Array | None = None) -> States:
        """Takes one step. While that is less work than one for each round, every state meets every word."""
        count, rows = len(states.hidden) * self.words, states.rows
        sums = kernels.few_rows_product(states.hidden, self.recurrent) if sums is None else sums
        if count > len(words):
            return States(*kernels.lstm_step(sums, states.cell, rows, self.table(), words), jnp.arange(len(words)))
        before, every = jnp.divmod(jnp.arange(count), self.words)
        return States(*kernels.lstm_step(sums, states.cell, before, self.table(), every), rows * self.words + words)


class Sender(Agent):
    def setup(self) -> None:
        super().setup()
        self.first = self.uniform("first", self.concepts, self.concepts + 1, self.width)
        self.outputs = self.uniform("outputs", self.width, self.width, self.words)
        self.bias = self.uniform("bias", self.width, self.words)

    def __call__(self, objects: Array, rows: Array, length: int, choose: Choose) -> tuple[Array, Array]:
        """Speaks of the objects in `rows`. Returns `[length, words, rounds]` log-probabilities, and the words."""
        sums = jnp.hstack([objects, jnp.ones((len(objects), 1))]) @ kernels.few_rows_product(self.first, self.recurrent)
        each, zeros = jnp.arange(len(objects)), jnp.zeros((len(objects), self.width))
        states = States(*kernels.lstm_step(sums, zeros, each, self.table(), jnp.full_like(each, self.words)), rows)
        log_probs: list[Array] = []
        words: list[Array] = []
        for place in range(length):
            states = self.after(states, words[-1]) if words else states
            logits = kernels.affine(states.hidden, self.outputs, self.bias)
            log_probs.append(jax.nn.log_softmax(_rows(logits, states.rows).T, axis=0))
            words.append(choose(place, log_probs[-1]))
        return jnp.stack(log_probs), jnp.stack(words)


class Receiver(Agent):
    def setup(self) -> None:
        super().setup()
        self.meaning = self.uniform("meaning", self.width, self.width + 1, self.width)
        # Its bias would add the same to every candidate's score.
        self.embedding = self.uniform("embedding", self.concepts, self.width, self.concepts)

    def __call__(self, words: Array) -> Array:
        """Takes `[length, rounds]` words. Returns for each round what each concept adds to a candidate's score."""
        zeros = jnp.zeros((1, self.width))
        states = self.after(States(zeros, zeros, jnp.zeros_like(words[0])), words[0], jnp.zeros((1, 4 * self.width)))
        for place in words[1:]:
            states = self.after(states, place)
        weights = kernels.few_rows_product(self.meaning, self.embedding)
        return _rows(kernels.affine(states.hidden, weights[:-1], weights[-1]), states.rows)


class LiBowling(Ref):
    """The task loss is the share of rounds lost. Of the channel, only the sizes and the entropy bonus are read."""

    concepts: int = 0

    def for_data(self, data: Mapping[str, Json]) -> Self:
        own, usual = self.channel.settings, ChannelSettings()
        if data["input_kind"] != "concepts" or own.kind != "reinforce":
            raise UserError(
                "game.kind=li-bowling needs one-hot objects and channel.kind=reinforce; see values:li-bowling."
            )
        for key in FIXED_KEYS:
            if getattr(own, key) != getattr(usual, key):
                raise UserError(
                    f"game.kind=li-bowling has its paper's agents, so channel.{key} cannot change; choose ref."
                )
        return self.clone(concepts=data["input_shape"][0])

    def drawing(self, usual: Callable[..., PyTree], rounds: int, spec: RoundSpec) -> Callable[..., PyTree]:
        return functools.partial(draw_different, rounds=rounds, distractors=spec.receiver_distractors)

    def setup(self) -> None:
        sizes = self.concepts, self.channel.num_words, self.channel.settings.hidden
        self.sender, self.receiver = Sender(*sizes), Receiver(*sizes)

    def __call__(self, stimuli: Any, rounds: Rounds, length: int, blend: Array, training: bool) -> Outcome:
        shown, count = rounds.sender.observations, len(rounds.sender.targets)
        targets = stimuli.observe(shown, training)
        objects, rows = targets, jnp.arange(count)
        if len(stimuli.objects) <= count:
            objects, rows = (
                stimuli.observe(shown._replace(objects=jnp.arange(len(stimuli.objects))), training),
                jnp.asarray(shown.objects),
            )
        draws = self._draws(length + 1, count) if training else None
        choose: Choose = _likeliest if draws is None else lambda place, log_probs: _sampled(log_probs, draws[place])
        log_probs, words = self.sender(objects, rows, length, choose)
        meanings, candidates = self.receiver(words), stimuli.observe(rounds.receiver.observations, training)
        beliefs = jax.nn.log_softmax(jnp.sum(candidates.reshape(-1, *meanings.shape) * meanings, axis=-1), axis=0)
        lost, surrogate = 1 - jnp.exp(beliefs[0]), jnp.zeros(count)
        if draws is not None:
            lost = 1.0 * (_sampled(beliefs, draws[-1]) > 0)
            said = jnp.sum(log_probs * jax.nn.one_hot(words, log_probs.shape[1], axis=1), axis=(0, 1))
            bonus = self.channel.settings.entropy_bonus * _entropy(log_probs).sum(axis=0)
            surrogate = (lost - 1) * (said + beliefs[0]) - bonus - RECEIVER_ENTROPY_BONUS * _entropy(beliefs)
        return Outcome(lost, surrogate, meanings @ candidates.T, targets, self._message(words))

    def speak(self, inputs: Array, is_target: Array, length: int) -> Message:
        target = jnp.mean(inputs, axis=0, keepdims=True, where=is_target[:, None])
        return self._message(self.sender(target, jnp.arange(1), length, _likeliest)[1])

    def speak_of_each(self, inputs: Array, length: int) -> tuple[Array, Array, Array]:
        message = self._message(self.sender(inputs, jnp.arange(len(inputs)), length, _likeliest)[1])
        return message.words, message.mask, inputs

    def listen(self, words: Array, ended: bool, candidates: Array) -> Array:
        return candidates @ self.receiver(words[:, None])[0]

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        """This game's latents are its targets."""
        words = message.words.T
        log_probs, _ = self.sender(latents, jnp.arange(len(latents)), len(words), lambda place, _: words[place])
        return -jnp.sum(log_probs * message.vectors.transpose(1, 2, 0), axis=(0, 1))

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """Its channel has no variables."""

    def _draws(self, *shape: int) -> Array:
        return jax.random.uniform(self.make_rng("channel"), shape)

    @nn.nowrap
    def _message(self, words: Array) -> Message:
        vectors = jax.nn.one_hot(words.T, self.channel.num_words)
        return Message(words.T, vectors, jnp.ones(words.T.shape, bool), jnp.zeros(len(vectors)))


def draw_different(key: Array, sampler: RoundSampler, rounds: int, distractors: int) -> tuple[Array, Rounds]:
    """Draws rounds in which no two candidates are alike, by Floyd's sampling without replacement."""
    others = len(sampler.phrases) - 1
    if not sampler.composite or distractors > others:
        raise UserError(f"game.kind=li-bowling needs regimes=C/D, and at most {others} game.distractors.")
    draws = jax.random.uniform(key, (1 + distractors, rounds))
    phrases, offsets = pick_phrases(sampler, draws[0]), [jnp.full(rounds, -1)]
    for highest, uniform in zip(range(others - distractors, others), draws[1:], strict=True):
        offset = jnp.minimum((uniform * (highest + 1)).astype(jnp.int32), highest)
        offsets.append(jnp.where((jnp.stack(offsets) == offset).any(axis=0), highest, offset))
    objects = sampler.members[sampler.starts[(phrases + 1 + jnp.stack(offsets)).ravel() % len(sampler.phrases)]]
    views = (
        private_view(Observations(own, jnp.zeros((len(own), 0)), 0 * own), rounds, 1)
        for own in (objects[:rounds], objects)
    )
    return phrases, Rounds(*views)


def _rows(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds")


def _likeliest(place: int, log_probs: Array) -> Array:
    return log_probs.argmax(axis=0)


def _sampled(log_probs: Array, uniform: Array) -> Array:
    below = np.tri(len(log_probs) - 1, len(log_probs), dtype="f") @ jnp.exp(log_probs)
    return jnp.sum(below <= uniform, axis=0)


def _entropy(log_probs: Array) -> Array:
    return -jnp.sum(jnp.exp(log_probs) * log_probs, axis=-2)
