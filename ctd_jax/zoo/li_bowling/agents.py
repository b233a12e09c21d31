"""Li and Bowling's LSTMs.

The world and the language are small, so many rounds of a batch share an LSTM's state. Each such state is computed once.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax import kernels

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
        sums = states.hidden @ self.recurrent if sums is None else sums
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
        sums = jnp.hstack([objects, jnp.ones((len(objects), 1))]) @ (self.first @ self.recurrent)
        each, zeros = jnp.arange(len(objects)), jnp.zeros((len(objects), self.width))
        states = States(*kernels.lstm_step(sums, zeros, each, self.table(), jnp.full_like(each, self.words)), rows)
        log_probs: list[Array] = []
        words: list[Array] = []
        for place in range(length):
            states = self.after(states, words[-1]) if words else states
            logits = states.hidden @ self.outputs + self.bias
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
        weights = self.meaning @ self.embedding
        return _rows(states.hidden @ weights[:-1] + weights[-1], states.rows)


def _rows(table: Array, rows: Array) -> Array:
    """Is `table[rows]` as a product, since a CPU takes long over the scatter in an index's gradient."""
    return jax.nn.one_hot(rows, len(table), dtype=table.dtype) @ table
