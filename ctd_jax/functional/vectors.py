"""Small operations on vectors and masks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Data: TypeAlias = Array | np.ndarray  # An array that is made on the host, and later moved to a device.
PyTree: TypeAlias = Any


def widened(values: Array) -> Array:
    """Returns `values` in at least single precision. Half precision is too coarse for distances, sums and counts."""
    return jnp.asarray(values, jnp.result_type(values, jnp.float32))


def narrowed(result: Array, *inputs: Array) -> Array:
    """Casts a result that was computed from `widened` inputs back to the floating-point type of those inputs."""
    return result.astype(jnp.result_type(*inputs, float))


def unit(vectors: Array) -> Array:
    """Normalises vectors to an L2 length of 1.

    Args:
        vectors: `[..., size]`.

    Returns:
        `[..., size]`. A zero vector stays zero.

    >>> unit(jnp.array([[0.0, -2.0], [0.0, 0.0]])).round(3).tolist()
    [[0.0, -1.0], [0.0, 0.0]]
    """
    squares = jnp.sum(widened(vectors) ** 2, axis=-1, keepdims=True)
    return narrowed(vectors * jax.lax.rsqrt(squares + 1e-12), vectors)


def straight_through(soft: Array, hard: Array, blend: Array | float = 1.0) -> Array:
    """Applies the straight-through estimator: the value of `hard` with the gradient of `soft`.

    Args:
        soft: the array that receives the gradient.
        hard: its discrete counterpart, which must broadcast against it.
        blend: how far the value lies from `soft` (0) towards `hard` (1).

    Returns:
        An array of their broadcast shape.

    >>> [x.item() for x in jax.value_and_grad(lambda x: straight_through(x, jnp.round(x)))(1.75)]
    [2.0, 1.0]
    """
    return narrowed(soft + blend * jax.lax.stop_gradient(widened(hard) - soft), soft, hard)


def masked_mean(mask: Array, rows: Array, product: Callable[[Array, Array], Array] = jnp.matmul) -> Array:
    """Averages several subsets of rows with one matrix product.

    Args:
        mask: `[subsets, n]`, true for the rows in each subset.
        rows: `[n, size]`.
        product: the matrix product to use.

    Returns:
        `[subsets, size]` means. That of an empty subset is 0.

    >>> masked_mean(jnp.array([[True, True], [False, True]]), jnp.array([[1.0], [3.0]])).tolist()
    [[2.0], [3.0]]
    """
    values = widened(rows)
    weights = mask.astype(values.dtype)
    return narrowed(product(weights, values) / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1), rows)


def mean_where(values: Array, mask: Array) -> Array:
    """Averages the masked entries of the last axis.

    Args:
        values: `[..., n]`. Those outside the mask may be anything, even NaN.
        mask: `[..., n]`, true for the entries that count.

    Returns:
        `[...]` means, or 0 where no entry counts.

    >>> mean_where(jnp.array([1.0, 3.0, 9.0]), jnp.array([True, True, False])).item()
    2.0
    """
    return jnp.sum(jnp.where(mask, widened(values), 0), axis=-1) / jnp.maximum(mask.sum(axis=-1), 1)
