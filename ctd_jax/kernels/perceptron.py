"""A perceptron with two hidden layers, as a kernel that keeps them in the cache, and in a plain form."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.kernels.library import call, floats, lanes_for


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


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _perceptron(slope: float, lanes: int, *arrays: Array) -> Array:
    return _perceptron_and_save(slope, lanes, *arrays)[0]


def _perceptron_and_save(slope: float, lanes: int, *arrays: Array) -> tuple:
    inputs, *_, last, _ = arrays
    results = [floats(len(inputs), 1), floats(len(inputs), len(last))]
    outputs, kept = call("ctd_perceptron", results, *arrays, slope=slope, lanes=lanes)
    return outputs, (arrays, kept)


def _perceptron_back(slope: float, lanes: int, saved: tuple, cotangent: Array) -> tuple:
    arrays, kept = saved
    results = [floats(*array.shape) for array in arrays]
    return call("ctd_perceptron_back", results, *arrays, kept, cotangent, slope=slope, lanes=lanes)


_perceptron.defvjp(_perceptron_and_save, _perceptron_back)
