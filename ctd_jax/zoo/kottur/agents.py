"""The questioner and the answerer. Each is an LSTM that hears one word at a time, its own words among them."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels import Turn
from ctd_jax.kernels import lstm_step, matmul
from ctd_jax.zoo.kottur.world import ATTRIBUTES, CONCEPTS, TASKS, VALUES

HIDDEN, EMBEDDING = 100, 20
XAVIER = nn.initializers.xavier_uniform()


class State(NamedTuple):
    """An LSTM's `[states, 100]` hidden states and cells, and each round's row of them, unless it has its own."""

    hidden: Array
    cell: Array
    rows: Array | None = None

    @classmethod
    def blank(cls, rounds: int) -> "State":
        return cls(jnp.zeros((1, HIDDEN)), jnp.zeros((1, HIDDEN)), jnp.zeros(rounds, int))

    def by_round(self, values: Array) -> Array:
        """Turns a row for each state into one for each round."""
        if self.rows is None:
            return values
        return values[self.rows] if len(values) > 1 else jnp.broadcast_to(values, (len(self.rows), values.shape[1]))


class Lstm(nn.Module):
    @nn.compact
    def __call__(
        self, state: State, embeddings: Array, tokens: Array | None = None, seen: Array | None = None
    ) -> State:
        """Takes one step.

        Args:
            state: before the step.
            embeddings: of each token or, with no `tokens`, of each round's input.
            tokens: `[rounds]`.
            seen: what a further input adds to each round's gates.
        """
        table = nn.Dense(4 * HIDDEN, kernel_init=XAVIER, name="inputs")(embeddings)
        sums, cell = matmul(state.hidden, self.param("recurrent", XAVIER, (HIDDEN, 4 * HIDDEN))), state.cell
        each = jnp.arange(len(embeddings if tokens is None else tokens))
        if seen is not None:
            state, sums, cell = state._replace(rows=None), state.by_round(sums) + seen, state.by_round(cell)
        if tokens is None or state.rows is None or len(sums) * len(table) > len(each):
            before = each if state.rows is None else state.rows
            return State(*lstm_step(sums, cell, before, table, each if tokens is None else tokens))
        before, every = jnp.divmod(jnp.arange(len(sums) * len(table)), len(table))  # This is less work.
        return State(*lstm_step(sums, cell, before, table, every), state.rows * len(table) + tokens)


class Talker(nn.Module):
    """What both agents have: an LSTM, and a layer that speaks.

    Attributes:
        own_words, other_words: the sizes of the two vocabularies.
        has_codebook: it says and hears vectors of the embeddings' size. Otherwise it says logits, and hears word ids.
    """

    own_words: int
    other_words: int
    has_codebook: bool = False

    def setup(self) -> None:
        self.lstm = Lstm()
        self.outputs = nn.Dense(EMBEDDING if self.has_codebook else self.own_words, kernel_init=XAVIER)
        if not self.has_codebook:
            self.own = self.param("own", XAVIER, (self.own_words, EMBEDDING))
            self.other = self.param("other", XAVIER, (self.other_words, EMBEDDING))

    def speak(self, state: State) -> Array:
        """Returns the latents for its channel."""
        return state.by_round(self.outputs(state.hidden))

    def hear(self, state: State, turn: Turn, seen: Array | None = None, own: bool = False) -> State:
        """Takes in a turn of the other agent's, or its `own`."""
        if self.has_codebook:
            return self.lstm(state, turn.meaning, seen=seen)
        return self.lstm(state, self.own if own else self.other, turn.meaning.argmax(axis=1), seen)


class Answerer(Talker):
    """Sees the object beside every word that it hears."""

    def setup(self) -> None:
        super().setup()
        self.values = self.param("values", XAVIER, (len(CONCEPTS), EMBEDDING))
        self.sight = self.param("sight", XAVIER, (len(ATTRIBUTES) * EMBEDDING, 4 * HIDDEN))

    def see(self, objects: Array) -> Array:
        """Takes `[rounds, 12]` joined one-hot vectors, or means of them. Each value has an embedding."""
        embeddings = self.values.reshape(-1, VALUES, EMBEDDING)
        return matmul(objects, jnp.concatenate(embeddings @ self.sight.reshape(-1, EMBEDDING, 4 * HIDDEN)))


class Questioner(Talker):
    """Hears its task first. After the dialogue a second LSTM hears the task twice, and guesses a value each time."""

    def setup(self) -> None:
        super().setup()
        self.tasks = self.param("tasks", XAVIER, (len(TASKS), EMBEDDING))
        self.guesser, self.guesses = Lstm(), nn.Dense(len(CONCEPTS), kernel_init=XAVIER)

    def begin(self, tasks: Array) -> State:
        return self.lstm(State.blank(len(tasks)), self.tasks, tasks)

    def guess(self, state: State, tasks: Array) -> Array:
        """Returns `[rounds, 2, 12]` logits."""
        first = self.guesser(state, self.tasks, tasks)
        second = self.guesser(first, self.tasks, tasks)
        return jnp.stack([one.by_round(self.guesses(one.hidden)) for one in (first, second)], axis=1)
