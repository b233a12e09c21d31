"""Small operations on vectors and masks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Data: TypeAlias = Array | np.ndarray  # Made on the host, and moved to a device with its pytree.
PyTree: TypeAlias = Any


def widened(values: Array) -> Array:
    """Returns `values` in at least single precision. Half precision is too coarse for distances, sums and counts."""
    return jnp.asarray(values, jnp.result_type(values, jnp.float32))


def narrowed(result: Array, *inputs: Array) -> Array:
    """Returns a result that was computed from `widened` inputs in the floating-point type of those inputs."""
    return result.astype(jnp.result_type(*inputs, float))


def unit(vectors: Array) -> Array:
    """Scales vectors to length 1 along the last axis; zero stays zero.

    >>> unit(jnp.array([[0.0, -2.0], [0.0, 0.0]])).round(3).tolist()
    [[0.0, -1.0], [0.0, 0.0]]
    """
    squares = jnp.sum(widened(vectors) ** 2, axis=-1, keepdims=True)
    return narrowed(vectors * jax.lax.rsqrt(squares + 1e-12), vectors)


def straight_through(soft: Array, hard: Array, blend: Array | float = 1.0) -> Array:
    """Returns `soft` moved the share `blend` of the way to `hard`, with the gradient of `soft`.

    >>> [x.item() for x in jax.value_and_grad(lambda x: straight_through(x, jnp.round(x)))(1.75)]
    [2.0, 1.0]
    """
    return narrowed(soft + blend * jax.lax.stop_gradient(widened(hard) - soft), soft, hard)


def masked_mean(mask: Array, rows: Array, product: Callable[[Array, Array], Array] = jnp.matmul) -> Array:
    """Returns for each row of `mask` the mean of the `rows` that it marks, as one matrix product.

    >>> masked_mean(jnp.array([[True, True], [False, True]]), jnp.array([[1.0], [3.0]])).tolist()
    [[2.0], [3.0]]
    """
    values = widened(rows)
    weights = mask.astype(values.dtype)
    return narrowed(product(weights, values) / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1), rows)


def mean_where(values: Array, mask: Array) -> Array:
    """Averages over the last axis where `mask` is true; 0 where it never is. The other values may be anything.

    >>> mean_where(jnp.array([1.0, 3.0, 9.0]), jnp.array([True, True, False])).item()
    2.0
    """
    return jnp.sum(jnp.where(mask, widened(values), 0), axis=-1) / jnp.maximum(mask.sum(axis=-1), 1)
