"""A GRU over tokens. Its parameters have the names of Flax's, under which checkpoints hold them."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax import kernels
from ctd_jax.agents.layers import Dense


class Cell(nn.Module):
    size: int

    @nn.compact
    def __call__(self, embeddings: Array) -> Callable[[Array, Array], Array]:
        """Returns the step from states and tokens to the next states. Each token's embedding meets the gates once."""
        table = jnp.hstack([Dense(self.size, name=f"i{gate}")(embeddings) for gate in "rzn"])
        layers = [Dense(self.size, use_bias=gate == "n", name=f"h{gate}").weights(self.size) for gate in "rzn"]
        weights = jnp.hstack([kernel for kernel, _ in layers])
        return functools.partial(kernels.gru_step, table=table, weights=weights, bias=layers[-1][1])


class Reader(nn.Module):
    size: int

    @nn.compact
    def __call__(self, embeddings: Array, tokens: Array) -> list[Array]:
        """Returns the state after each place of `[rounds, length]` tokens. The first depends on its token alone."""
        step, count = Cell(self.size, name="cell")(embeddings), len(embeddings)
        states = [step(jnp.zeros((count, self.size)), jnp.arange(count))[tokens[:, 0]]]
        for place in tokens.T[1:]:
            states.append(step(states[-1], place))
        return states
