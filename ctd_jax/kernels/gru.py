"""One step of a GRU, as a kernel and in a plain form."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.kernels.library import LINE, call, floats, lanes_for

MAX_WEIGHTS = 2**17  # A kernel has one thread. XLA's products gain from more on larger layers.


def gru_step(state: Array, tokens: Array, table: Array, weights: Array, bias: Array, lanes: int | None = None) -> Array:
    """Returns the next `[n, size]` state of a GRU, as Flax defines it, after `[n]` tokens.

    `table` has what each token adds to the reset gate, the update gate and the candidate, and `weights` what the state
    does. `bias` joins the state's share of the candidate.
    """
    if lanes is None:
        lanes = lanes_for(state, table, weights, bias) * (weights.size <= MAX_WEIGHTS and len(bias) % LINE == 0)
    if lanes:
        return _gru_step(lanes, state, tokens, table, weights, bias)
    added, sums = (jnp.split(part, 3, axis=1) for part in (jax.nn.one_hot(tokens, len(table)) @ table, state @ weights))
    reset, update = (jax.nn.sigmoid(added[gate] + sums[gate]) for gate in (0, 1))
    return (1 - update) * jnp.tanh(added[2] + reset * (sums[2] + bias)) + update * state


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _gru_step(lanes: int, *arrays: Array) -> Array:
    return _gru_step_and_save(lanes, *arrays)[0]


def _gru_step_and_save(lanes: int, state: Array, tokens: Array, table: Array, weights: Array, bias: Array) -> tuple:
    tokens, results = tokens.astype(np.int32), [floats(*state.shape), floats(len(state), 4 * len(bias))]
    after, gates = call("ctd_gru", results, state, tokens, table, weights, bias, lanes=lanes)
    return after, (state, tokens, table, weights, bias, gates)


def _gru_step_back(lanes: int, saved: tuple[Array, ...], cotangent: Array) -> tuple:
    state, tokens, table, weights, bias, gates = saved
    results = [floats(*array.shape) for array in (state, table, weights, bias)]
    by_state, *others = call("ctd_gru_back", results, state, tokens, weights, gates, cotangent, lanes=lanes)
    return by_state, None, *others


_gru_step.defvjp(_gru_step_and_save, _gru_step_back)
