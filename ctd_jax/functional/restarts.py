"""Codebook updates that happen outside the optimiser."""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.distances import exact_product, squared_distances
from ctd_jax.functional.vectors import narrowed, widened

DELTA, EPSILON = 10.0, 1e-3  # Equation 10


def average_usage(usage: Array, shares: Array, decay: float) -> Array:
    """Equation 9: a moving average of each word's share of the words sent.

    >>> average_usage(jnp.array([0.5, 0.5]), shares=jnp.array([1.0, 0.0]), decay=0.5).tolist()
    [0.75, 0.25]
    """
    return narrowed(widened(usage) * decay + widened(shares) * (1 - decay), usage, shares)


def pull_to_anchors(key: Array, codebook: Array, usage: Array, latents: Array, decay: float) -> Array:
    """Equations 10 and 11 (C-CB): each word draws a nearby latent, and moves further to it the less it is used.

    >>> moved = pull_to_anchors(jax.random.key(0), jnp.zeros((2, 1)), jnp.array([1.0, 0.0]), jnp.ones((1, 1)), 0.99)
    >>> moved.round(2).tolist()
    [[0.0], [1.0]]
    """
    anchors = latents[jax.random.categorical(key, -squared_distances(codebook, latents))]
    alpha = jnp.exp(-widened(usage) * len(codebook) * DELTA / (1 - decay) - EPSILON)[:, None]
    return narrowed(codebook * (1 - alpha) + anchors * alpha, codebook, latents)


def restart_dead_word(codebook: Array, usage: Array, latents: Array, threshold: Array | float) -> tuple[Array, Array]:
    """Moves the least used word to the latent farthest from every word, if it has under `threshold` of an even share.

    One word moves per step, so two dead words never land on the same latent. Returns the codebook and its usage.

    >>> words, _ = restart_dead_word(jnp.array([[0.0], [1.0]]), jnp.array([1.0, 0.0]), jnp.array([[0.0], [7.0]]), 0.3)
    >>> words.tolist()
    [[0.0], [7.0]]
    """
    even_share = 1 / len(codebook)
    dead = (jnp.arange(len(codebook)) == usage.argmin()) & (widened(usage) < threshold * even_share)
    farthest = latents[squared_distances(codebook, latents).min(axis=0).argmax()]
    return jnp.where(dead[:, None], farthest, codebook), jnp.where(dead, even_share, usage)


def follow_latents(codebook: Array, usage: Array, latents: Array, shares: Array, decay: float) -> Array:
    """The EMA update: each word is the moving sum of its latents over its moving `usage`, which is already updated.

    `shares` is `[latents, words]`. The sum is kept implicitly, as word times usage, so a restart resets it too.

    >>> follow_latents(jnp.zeros((1, 1)), jnp.ones(1), jnp.array([[4.0]]), jnp.ones((1, 1)), decay=0.75).tolist()
    [[1.0]]
    """
    pull = exact_product(shares.T, latents) - widened(shares).sum(axis=0)[:, None] * codebook
    return narrowed(codebook + (1 - decay) * pull / jnp.maximum(widened(usage), 1e-12)[:, None], codebook, latents)
