"""One step of an LSTM, as a kernel and in a plain form."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.kernels.library import LINE, call, floats, lanes_for


def lstm_step(
    sums: Array, cell: Array, before: Array, table: Array, tokens: Array, lanes: int | None = None
) -> tuple[Array, Array]:
    """Returns the `[n, size]` hidden states and cells of an LSTM, after `[n]` tokens follow the states `before`.

    `sums` has what each distinct state adds to the input, forget, candidate and output gates, and `cell` its cell.
    `table` has what each token adds.
    """
    lanes = lanes_for(sums, cell, table) * (cell.shape[1] >= LINE) if lanes is None else lanes
    if lanes:
        return _lstm_step(lanes, sums, cell, before.astype(np.int32), table, tokens.astype(np.int32))
    admit, forget, candidate, show = jnp.split(sums[before] + table[tokens], 4, axis=1)
    after = jax.nn.sigmoid(forget) * cell[before] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return jax.nn.sigmoid(show) * jnp.tanh(after), after


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _lstm_step(lanes: int, *arrays: Array) -> tuple[Array, Array]:
    return _lstm_step_and_save(lanes, *arrays)[0]


def _lstm_step_and_save(lanes: int, sums: Array, cell: Array, before: Array, table: Array, tokens: Array) -> tuple:
    results = [floats(len(tokens), parts * cell.shape[1]) for parts in (1, 1, 5)]
    hidden, after, kept = call("ctd_lstm", results, sums, cell, before, table, tokens, lanes=lanes)
    return (hidden, after), (sums, cell, before, table, tokens, kept)


def _lstm_step_back(lanes: int, saved: tuple[Array, ...], cotangents: tuple[Array, Array]) -> tuple:
    sums, cell, before, table, tokens, kept = saved
    results = [floats(*one.shape) for one in (sums, cell, table)]
    by_sums, by_cell, by_table = call("ctd_lstm_back", results, cell, before, tokens, kept, *cotangents, lanes=lanes)
    return by_sums, by_cell, None, by_table, None


_lstm_step.defvjp(_lstm_step_and_save, _lstm_step_back)
