"""What a noisy channel does to a batch of messages. The randomness comes in as uniform draws."""

import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import widened


def other_words(words: Array, usable: Array, uniform: Array) -> Array:
    """Returns for each word another of those that `usable` marks, all being equally likely.

    >>> other_words(jnp.array([0, 0, 3]), jnp.array([True, False, True, True]), jnp.array([0.2, 0.7, 0.2])).tolist()
    [2, 3, 0]
    """
    ranks, count = jnp.cumsum(usable) - 1, usable.sum()
    moved = (ranks[words] + 1 + (widened(uniform) * (count - 1)).astype(jnp.int32)) % count
    return jnp.flatnonzero(usable, size=len(usable))[moved]


def arrival_order(said: Array, dropped: Array, shuffled: Array, uniform: Array) -> Array:
    """Returns `[rounds, length]` places in the order in which they arrive. Dropped ones come last.

    The words that were `said` change places in the `[rounds]` messages that are `shuffled`. An end token follows them.

    >>> said, dropped = jnp.array([[True, True, True, False]]), jnp.array([[False, True, False, False]])
    >>> arrival_order(said, dropped, jnp.array([True]), jnp.array([[0.9, 0.1, 0.5, 0.0]])).tolist()
    [[2, 0, 3, 1]]
    """
    places = jnp.where(said & shuffled[:, None], widened(uniform), 1 + jnp.arange(said.shape[1]))
    return jnp.argsort(jnp.where(dropped, jnp.inf, places), axis=1)
