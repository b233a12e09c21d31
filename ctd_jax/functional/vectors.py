"""Small operations on vectors and masks."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Data: TypeAlias = Array | np.ndarray  # Made on the host, and moved to a device with its pytree.
PyTree: TypeAlias = Any


def unit(vectors: Array) -> Array:
    """Scales vectors to length 1 along the last axis; zero stays zero.

    >>> unit(jnp.array([[0.0, -2.0], [0.0, 0.0]])).round(3).tolist()
    [[0.0, -1.0], [0.0, 0.0]]
    """
    return vectors * jax.lax.rsqrt(jnp.sum(vectors**2, axis=-1, keepdims=True) + 1e-12)


def straight_through(soft: Array, hard: Array, blend: Array | float = 1.0) -> Array:
    """Returns `soft` moved the share `blend` of the way to `hard`, with the gradient of `soft`.

    >>> [x.item() for x in jax.value_and_grad(lambda x: straight_through(x, jnp.round(x)))(1.75)]
    [2.0, 1.0]
    """
    return soft + blend * jax.lax.stop_gradient(hard - soft)


def masked_mean(mask: Array, rows: Array, product: Callable[[Array, Array], Array] = jnp.matmul) -> Array:
    """Returns for each row of `mask` the mean of the `rows` that it marks, as one matrix product.

    >>> masked_mean(jnp.array([[True, True], [False, True]]), jnp.array([[1.0], [3.0]])).tolist()
    [[2.0], [3.0]]
    """
    weights = mask.astype(rows.dtype)
    return product(weights, rows) / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1)


def mean_where(values: Array, mask: Array) -> Array:
    """Averages over the last axis where `mask` is true; 0 where it never is.

    >>> mean_where(jnp.array([1.0, 3.0, 9.0]), jnp.array([True, True, False])).item()
    2.0
    """
    return jnp.sum(values * mask, axis=-1) / jnp.maximum(mask.sum(axis=-1), 1)
