"""Distances and cosines between latents and words, in at least single precision.

A squared distance is quickest to compute as |a|² - 2a·b + |b|². Far from the origin, rounding errors swamp that
difference, so the functions that use it first centre the vectors.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import unit, widened


def exact_product(left: Array, right: Array) -> Array:
    """Returns `left @ right` at full precision. By default an accelerator would round the inputs."""
    return jnp.matmul(widened(left), widened(right), precision="highest")


def squared_distances(codebook: Array, latents: Array) -> Array:
    """Computes the squared L2 distance of every word from every latent.

    Args:
        codebook: `[words, size]`.
        latents: `[latents, size]`.

    Returns:
        `[words, latents]` distances.
    """
    chex.assert_rank([codebook, latents], 2)
    origin = jax.lax.stop_gradient(widened(latents).mean(axis=0))
    codebook, latents = codebook - origin, latents - origin
    products = exact_product(codebook, latents.T)
    return jnp.sum(codebook**2, axis=-1)[:, None] - 2 * products + jnp.sum(latents**2, axis=-1)


def nearness(latent: Array, words: Array, live: Array | None = None) -> Array:
    """Scores words by how near they are to one latent. Under `vmap` this is one matrix product for all latents.

    Args:
        latent: `[size]`.
        words: `[words, size]`.
        live: `[words]`, true for the words in use. By default all are.

    Returns:
        `[words]`: minus each word's squared distance, up to a constant, or -inf for a word that is not in use.
    """
    chex.assert_rank([latent, words], [1, 2])
    live = jnp.ones(len(words), bool) if live is None else live
    origin = jnp.sum(widened(words), axis=0, where=live[:, None]) / jnp.maximum(live.sum(), 1)
    latent, words = latent - origin, words - origin
    return jnp.where(live, 2 * exact_product(words, latent) - jnp.sum(words**2, axis=-1), -jnp.inf)


def cosines(left: Array, right: Array) -> Array:
    """Returns the cosine of each row of `left` with each row of `right`."""
    return exact_product(unit(widened(left)), unit(widened(right)).T)
