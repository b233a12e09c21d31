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

    def after(self, states: States, words: Array) -> States:
        """Takes one step. While that is less work than one for each round, every state meets every word."""
        sums, table = states.hidden @ self.recurrent, self.table()[:-1]
        if len(sums) * self.words > len(words):
            sums, cell = _rows(sums, states.rows) + _rows(table, words), _rows(states.cell, states.rows)
            return States(*_gates(sums, cell), jnp.arange(len(words)))
        hidden, cell = _gates(sums[:, None] + table, states.cell[:, None])
        return States(hidden.reshape(-1, self.width), cell.reshape(-1, self.width), states.rows * self.words + words)


class Sender(Agent):
    def setup(self) -> None:
        super().setup()
        self.first = self.uniform("first", self.concepts, self.concepts + 1, self.width)
        self.outputs = self.uniform("outputs", self.width, self.width, self.words)
        self.bias = self.uniform("bias", self.width, self.words)

    def __call__(self, objects: Array, rows: Array, length: int, choose: Choose) -> tuple[Array, Array]:
        """Speaks of the objects in `rows`. Returns `[length, words, rounds]` log-probabilities, and the words."""
        first = jnp.hstack([objects, jnp.ones((len(objects), 1))]) @ (self.first @ self.recurrent)
        states = States(*_gates(first + self.table()[-1], 0.0), rows)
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
        states = States(*_gates(self.table()[:-1], 0.0), words[0])
        for place in words[1:]:
            states = self.after(states, place)
        weights = self.meaning @ self.embedding
        return _rows(states.hidden @ weights[:-1] + weights[-1], states.rows)


def _gates(sums: Array, cell: Array | float) -> tuple[Array, Array]:
    """Returns the next hidden state and cell, given what the input and the state add to the four gates."""
    admit, forget, candidate, show = jnp.split(sums, 4, axis=-1)
    cell = _sigmoid(forget) * cell + _sigmoid(admit) * jnp.tanh(candidate)
    return _sigmoid(show) * jnp.tanh(cell), cell


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)


def _rows(table: Array, rows: Array) -> Array:
    """Is `table[rows]` as a product, since a CPU takes long over the scatter in an index's gradient."""
    return jax.nn.one_hot(rows, len(table), dtype=table.dtype) @ table
