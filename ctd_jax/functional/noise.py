"""What a noisy channel does to a batch of messages. The randomness comes in as uniform draws."""

import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import widened


def other_words(words: Array, usable: Array, uniform: Array) -> Array:
    """Replaces each word by a different one, chosen uniformly.

    Args:
        words: `[...]` word ids.
        usable: `[num_words]`, true for the words to choose from.
        uniform: `[...]` draws from 0 to 1.

    Returns:
        `[...]` word ids.

    >>> other_words(jnp.array([0, 0, 3]), jnp.array([True, False, True, True]), jnp.array([0.2, 0.7, 0.2])).tolist()
    [2, 3, 0]
    """
    ranks, count = jnp.cumsum(usable) - 1, usable.sum()
    moved = (ranks[words] + 1 + (widened(uniform) * (count - 1)).astype(jnp.int32)) % count
    return jnp.flatnonzero(usable, size=len(usable))[moved]


def arrival_order(said: Array, dropped: Array, shuffled: Array, uniform: Array) -> Array:
    """Works out the order in which words arrive when a channel drops some and shuffles others.

    Args:
        said: `[rounds, length]`, true for the words before the end token. Only these are shuffled.
        dropped: `[rounds, length]`, true for the words that are lost.
        shuffled: `[rounds]`, true for the messages whose words change places.
        uniform: `[rounds, length]` draws from 0 to 1.

    Returns:
        `[rounds, length]` positions in the sent message, in order of arrival. Dropped ones come last.

    >>> said, dropped = jnp.array([[True, True, True, False]]), jnp.array([[False, True, False, False]])
    >>> arrival_order(said, dropped, jnp.array([True]), jnp.array([[0.9, 0.1, 0.5, 0.0]])).tolist()
    [[2, 0, 3, 1]]
    """
    sort_keys = jnp.where(said & shuffled[:, None], widened(uniform), 1 + jnp.arange(said.shape[1]))
    return jnp.argsort(jnp.where(dropped, jnp.inf, sort_keys), axis=1)
