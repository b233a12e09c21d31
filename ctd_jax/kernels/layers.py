"""A linear layer, a perceptron, and the steps of a GRU and an LSTM. Each has a kernel and a plain form."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.kernels.library import LINE, call, floats, lanes_for

MAX_WEIGHTS = 2**17  # A kernel has one thread. XLA's products gain from more on larger layers.


def affine(inputs: Array, weights: Array, bias: Array, rectified: bool = False, lanes: int | None = None) -> Array:
    """Returns `inputs @ weights + bias`, or ReLU of that. `lanes` picks a width of vector, and 0 the plain form."""
    lanes = lanes_for(inputs, weights, bias) * (weights.size <= MAX_WEIGHTS) if lanes is None else lanes
    if not lanes:
        sums = inputs @ weights + bias
        return jax.nn.relu(sums) if rectified else sums
    outputs = _affine(float(not rectified), lanes, inputs.reshape(-1, inputs.shape[-1]), weights, bias)
    return outputs.reshape(*inputs.shape[:-1], len(bias))


@jax.custom_vjp
def few_rows_product(inputs: Array, weights: Array) -> Array:
    """Returns `inputs @ weights`. Its gradient transposes the rows, where that of `affine` transposes the weights."""
    return affine(inputs, weights, jnp.zeros(weights.shape[1], weights.dtype))


def _few_rows_back(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    inputs, weights = saved
    return few_rows_product(weights, cotangent.T).T, few_rows_product(inputs.T, cotangent)


few_rows_product.defvjp(lambda *both: (few_rows_product(*both), both), _few_rows_back)


def perceptron(inputs: Array, layers: Sequence[tuple[Array, Array]], leak: float, lanes: int | None = None) -> Array:
    """Takes `[n, size]` inputs through the weights and biases of three layers, to `[n, 1]`.

    The first two have widths that are multiples of `LINE`, and ReLUs with a slope of `leak` below zero.
    """
    arrays = jax.tree.leaves((inputs, layers))
    if lanes := lanes_for(*arrays) if lanes is None else lanes:
        return _perceptron(float(leak), lanes, *arrays)
    *hidden, (last, last_bias) = layers
    for weights, bias in hidden:
        sums = inputs @ weights + bias
        inputs = jnp.where(sums > 0, sums, leak * sums)
    return inputs @ last + last_bias


def gru_step(state: Array, tokens: Array, table: Array, weights: Array, bias: Array, lanes: int | None = None) -> Array:
    """Returns the next `[n, size]` state of a GRU, as Flax defines it, after `[n]` tokens.

    `table` has what each token adds to the reset gate, the update gate and the candidate, and `weights` what the state
    does. `bias` joins the state's share of the candidate.
    """
    if lanes is None:
        lanes = lanes_for(state, table, weights, bias) * (weights.size <= MAX_WEIGHTS and len(bias) % LINE == 0)
    if lanes:
        return _gru_step(lanes, state, tokens, table, weights, bias)
    added, sums = (jnp.split(own, 3, axis=1) for own in (jax.nn.one_hot(tokens, len(table)) @ table, state @ weights))
    reset, update = (jax.nn.sigmoid(added[gate] + sums[gate]) for gate in (0, 1))
    return (1 - update) * jnp.tanh(added[2] + reset * (sums[2] + bias)) + update * state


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


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _affine(slope: float, lanes: int, inputs: Array, weights: Array, bias: Array) -> Array:
    results = [floats(len(inputs), len(bias))]
    return call("ctd_affine", results, inputs, weights, bias, slope=slope, lanes=lanes)[0]


def _affine_and_save(slope: float, lanes: int, inputs: Any, weights: Any, bias: Any) -> Any:
    """An empty tuple tells the way back that the inputs need no gradient."""
    outputs = _affine(slope, lanes, inputs.value, weights.value, bias.value)
    return outputs, ((inputs.value, weights.value, outputs), (None,) if inputs.perturbed else ())


def _affine_back(slope: float, lanes: int, saved: Any, cotangent: Any) -> Any:
    (inputs, weights, outputs), wanted = saved
    if isinstance(cotangent, jax.custom_derivatives.SymbolicZero):
        return None, None, None
    results = [floats(*inputs.shape) if wanted else floats(0, 0), floats(*weights.shape), floats(weights.shape[1])]
    by_inputs, *others = call("ctd_affine_back", results, inputs, weights, outputs, cotangent, slope=slope, lanes=lanes)
    return by_inputs if wanted else None, *others


_affine.defvjp(_affine_and_save, _affine_back, symbolic_zeros=True)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _perceptron(slope: float, lanes: int, *arrays: Array) -> Array:
    return _perceptron_and_save(slope, lanes, *arrays)[0]


def _perceptron_and_save(slope: float, lanes: int, *arrays: Array) -> Any:
    inputs, *_, last, _ = arrays
    results = [floats(len(inputs), 1), floats(len(inputs), len(last))]
    outputs, kept = call("ctd_perceptron", results, *arrays, slope=slope, lanes=lanes)
    return outputs, (arrays, kept)


def _perceptron_back(slope: float, lanes: int, saved: Any, cotangent: Array) -> Any:
    arrays, kept = saved
    results = [floats(*one.shape) for one in arrays]
    return call("ctd_perceptron_back", results, *arrays, kept, cotangent, slope=slope, lanes=lanes)


_perceptron.defvjp(_perceptron_and_save, _perceptron_back)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _gru_step(lanes: int, *arrays: Array) -> Array:
    return _gru_step_and_save(lanes, *arrays)[0]


def _gru_step_and_save(lanes: int, state: Array, tokens: Array, table: Array, weights: Array, bias: Array) -> Any:
    tokens, results = tokens.astype(np.int32), [floats(*state.shape), floats(len(state), 4 * len(bias))]
    after, gates = call("ctd_gru", results, state, tokens, table, weights, bias, lanes=lanes)
    return after, (state, tokens, table, weights, bias, gates)


def _gru_step_back(lanes: int, saved: tuple[Array, ...], cotangent: Array) -> Any:
    state, tokens, table, weights, bias, gates = saved
    results = [floats(*one.shape) for one in (state, table, weights, bias)]
    by_state, *others = call("ctd_gru_back", results, state, tokens, weights, gates, cotangent, lanes=lanes)
    return by_state, None, *others


_gru_step.defvjp(_gru_step_and_save, _gru_step_back)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _lstm_step(lanes: int, *arrays: Array) -> tuple[Array, Array]:
    return _lstm_step_and_save(lanes, *arrays)[0]


def _lstm_step_and_save(lanes: int, sums: Array, cell: Array, before: Array, table: Array, tokens: Array) -> Any:
    results = [floats(len(tokens), parts * cell.shape[1]) for parts in (1, 1, 5)]
    hidden, after, kept = call("ctd_lstm", results, sums, cell, before, table, tokens, lanes=lanes)
    return (hidden, after), (sums, cell, before, table, tokens, kept)


def _lstm_step_back(lanes: int, saved: tuple[Array, ...], cotangents: tuple[Array, Array]) -> Any:
    sums, cell, before, table, tokens, kept = saved
    results = [floats(*one.shape) for one in (sums, cell, table)]
    by_sums, by_cell, by_table = call("ctd_lstm_back", results, cell, before, tokens, kept, *cotangents, lanes=lanes)
    return by_sums, by_cell, None, by_table, None


_lstm_step.defvjp(_lstm_step_and_save, _lstm_step_back)
