"""Codebook updates that happen outside the optimiser."""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.distances import exact_product, squared_distances
from ctd_jax.functional.vectors import narrowed, widened

DELTA, EPSILON = 10.0, 1e-3  # Equation 10


def average_usage(usage: Array, shares: Array, decay: float) -> Array:
    """Updates the exponential moving average of each word's share of the words sent (equation 9).

    Args:
        usage: `[num_words]`, the average so far.
        shares: `[num_words]`, each word's share in this batch.
        decay: the weight of the old average.

    Returns:
        `[num_words]`, the new average.

    >>> average_usage(jnp.array([0.5, 0.5]), shares=jnp.array([1.0, 0.0]), decay=0.5).tolist()
    [0.75, 0.25]
    """
    return narrowed(widened(usage) * decay + widened(shares) * (1 - decay), usage, shares)


def pull_to_anchors(key: Array, codebook: Array, usage: Array, latents: Array, decay: float) -> Array:
    """Moves each word towards a nearby latent, further the less the word is used (C-CB, equations 10 and 11).

    Args:
        key: a JAX random key, which picks the latents.
        codebook: `[num_words, size]`.
        usage: `[num_words]`, from `average_usage`.
        latents: `[batch, size]`.
        decay: the decay that `average_usage` was given.

    Returns:
        The new `[num_words, size]` codebook.

    >>> moved = pull_to_anchors(jax.random.key(0), jnp.zeros((2, 1)), jnp.array([1.0, 0.0]), jnp.ones((1, 1)), 0.99)
    >>> moved.round(2).tolist()
    [[0.0], [1.0]]
    """
    anchors = latents[jax.random.categorical(key, -squared_distances(codebook, latents))]
    alpha = jnp.exp(-widened(usage) * len(codebook) * DELTA / (1 - decay) - EPSILON)[:, None]
    return narrowed(codebook * (1 - alpha) + anchors * alpha, codebook, latents)


def restart_dead_word(codebook: Array, usage: Array, latents: Array, threshold: Array | float) -> tuple[Array, Array]:
    """Moves the least used word, if it is dead, to the latent that is farthest from every word.

    Only one word moves per call, so two dead words never land on the same latent.

    Args:
        codebook: `[num_words, size]`.
        usage: `[num_words]`, from `average_usage`.
        latents: `[batch, size]`.
        threshold: a word is dead if its usage is below `threshold / num_words`.

    Returns:
        The new codebook and the new usage, in which a moved word has `1 / num_words`.

    >>> words, _ = restart_dead_word(jnp.array([[0.0], [1.0]]), jnp.array([1.0, 0.0]), jnp.array([[0.0], [7.0]]), 0.3)
    >>> words.tolist()
    [[0.0], [7.0]]
    """
    even_share = 1 / len(codebook)
    dead = (jnp.arange(len(codebook)) == usage.argmin()) & (widened(usage) < threshold * even_share)
    farthest = latents[squared_distances(codebook, latents).min(axis=0).argmax()]
    return jnp.where(dead[:, None], farthest, codebook), jnp.where(dead, even_share, usage)


def follow_latents(codebook: Array, usage: Array, latents: Array, shares: Array, decay: float) -> Array:
    """Moves each word to the exponential moving average (EMA) of the latents for which it is sent.

    The usual moving sum of latents is not stored. It is the word times its usage, so restarting a word resets it too.

    Args:
        codebook: `[num_words, size]`.
        usage: `[num_words]`, from `average_usage`, and already updated for this batch.
        latents: `[batch, size]`.
        shares: `[batch, num_words]`, what each latent adds to each word's share of this batch.
        decay: the weight of the old average.

    Returns:
        The new `[num_words, size]` codebook.

    >>> follow_latents(jnp.zeros((1, 1)), jnp.ones(1), jnp.array([[4.0]]), jnp.ones((1, 1)), decay=0.75).tolist()
    [[1.0]]
    """
    pull = exact_product(shares.T, latents) - widened(shares).sum(axis=0)[:, None] * codebook
    return narrowed(codebook + (1 - decay) * pull / jnp.maximum(widened(usage), 1e-12)[:, None], codebook, latents)
