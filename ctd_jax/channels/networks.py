"""The networks that say and read a message one place at a time: an LSTM, a GRU or a Transformer."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import PyTree

INIT = nn.initializers.lecun_uniform()
HEADS = 4
SLOWEST_WAVE = 1000


class Network(NamedTuple):
    """The sender's cell and the receiver's reader, each built from its width.

    Attributes:
        cell: takes its carry and `[rounds, size]` inputs, and returns the next carry and `[rounds, width]` outputs.
        begin: returns the cell's first carry, given an LSTM's and the message's length.
        reader: turns `[rounds, length, size]` inputs into `[rounds, length, width]` states. None sees a later place.
    """

    cell: Callable[[int], nn.Module]
    begin: Callable[[tuple[Array, Array], int], PyTree]
    reader: Callable[[int], nn.Module]


class Block(nn.Module):
    """One Transformer layer with its norms first, and a last norm."""

    width: int

    def setup(self) -> None:
        self.projection = nn.Dense(self.width, kernel_init=INIT)
        self.queries, self.keys_and_values, self.mixing = (
            nn.Dense(size * self.width, kernel_init=INIT) for size in (1, 2, 1)
        )
        self.widening, self.narrowing = (nn.Dense(size * self.width, kernel_init=INIT) for size in (2, 1))
        self.norms = [nn.LayerNorm(use_fast_variance=False) for _ in range(3)]

    def placed(self, inputs: Array, places: Array) -> Array:
        """Adds sinusoids, which unlike learned positions carry over to a stage with longer messages."""
        angles = places[:, None] / SLOWEST_WAVE ** jnp.linspace(0, 1, self.width // 2)
        return self.projection(inputs) + jnp.hstack([jnp.sin(angles), jnp.cos(angles)])

    def remembered(self, states: Array) -> Array:
        return self.keys_and_values(self.norms[0](states))

    def __call__(self, states: Array, memory: Array, visible: Array) -> Array:
        """Takes `[rounds, n, width]` states, what is `remembered` of m places, and an `[n, m]` mask."""
        parts = self.queries(self.norms[0](states)), *jnp.split(memory, 2, axis=-1)
        queries, keys, values = (part.reshape(*part.shape[:2], HEADS, -1) for part in parts)
        attended = jax.nn.dot_product_attention(queries, keys, values, mask=visible[None, None])
        states += self.mixing(attended.reshape(states.shape))
        return self.norms[2](states + self.narrowing(nn.relu(self.widening(self.norms[1](states)))))


class TransformerCell(nn.Module):
    """Adds the sender's first state to the input of every place, and keeps the keys and values of those so far."""

    width: int

    @staticmethod
    def begin(carry: tuple[Array, Array], length: int) -> tuple[Array, Array, Array]:
        first = carry[0]
        return first, jnp.zeros((len(first), length, 2 * first.shape[1])), jnp.zeros(1, jnp.int32)

    @nn.compact
    def __call__(self, carry: tuple[Array, Array, Array], inputs: Array) -> tuple[tuple[Array, Array, Array], Array]:
        (first, memory, place), block = carry, Block(self.width, name="block")
        state = block.placed(inputs[:, None], place) + first[:, None]
        memory = jax.lax.dynamic_update_slice_in_dim(memory, block.remembered(state), place[0], axis=1)
        return (first, memory, place + 1), block(state, memory, jnp.arange(memory.shape[1]) <= place[:, None])[:, 0]


class TransformerReader(nn.Module):
    width: int

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        block, places = Block(self.width, name="block"), jnp.arange(inputs.shape[1])
        states = block.placed(inputs, places)
        return block(states, block.remembered(states), places <= places[:, None])


def _lstm(width: int) -> nn.OptimizedLSTMCell:
    """A reader's first state has the type of its parameters. Under x64 that must be double, as the tokens are."""
    return nn.OptimizedLSTMCell(width, kernel_init=INIT, recurrent_kernel_init=INIT, param_dtype=jnp.result_type(float))


def _gru(width: int) -> nn.GRUCell:
    return nn.GRUCell(width, kernel_init=INIT, recurrent_kernel_init=INIT, param_dtype=jnp.result_type(float))


NETWORKS = {
    "lstm": Network(_lstm, lambda carry, _: carry, lambda width: nn.RNN(_lstm(width))),
    "gru": Network(_gru, lambda carry, _: carry[0], lambda width: nn.RNN(_gru(width))),
    "transformer": Network(TransformerCell, TransformerCell.begin, TransformerReader),
}
