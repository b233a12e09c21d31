"""Distances and cosines between latents and words, in at least single precision.

The quick form of a squared distance is |a|² - 2a·b + |b|². Far from the origin it rounds the distance away, so the
functions that use it first move the origin among the vectors.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import unit, widened


def exact_product(left: Array, right: Array) -> Array:
    """Returns `left @ right`, without the shorter floats that an accelerator would use for it."""
    return jnp.matmul(widened(left), widened(right), precision="highest")


def squared_distances(codebook: Array, latents: Array) -> Array:
    """Returns `[words, latents]` squared L2 distances."""
    chex.assert_rank([codebook, latents], 2)
    origin = jax.lax.stop_gradient(widened(latents).mean(axis=0))
    codebook, latents = codebook - origin, latents - origin
    products = exact_product(codebook, latents.T)
    return jnp.sum(codebook**2, axis=-1)[:, None] - 2 * products + jnp.sum(latents**2, axis=-1)


def nearness(latent: Array, words: Array, live: Array | None = None) -> Array:
    """Returns minus each word's squared distance from `latent`, up to a constant, or -inf for a word not `live`.

    Under `vmap` it is one matrix product for all latents.
    """
    chex.assert_rank([latent, words], [1, 2])
    live = jnp.ones(len(words), bool) if live is None else live
    origin = jnp.sum(widened(words), axis=0, where=live[:, None]) / jnp.maximum(live.sum(), 1)
    latent, words = latent - origin, words - origin
    return jnp.where(live, 2 * exact_product(words, latent) - jnp.sum(words**2, axis=-1), -jnp.inf)


def cosines(left: Array, right: Array) -> Array:
    """Returns the cosine of each row of `left` with each row of `right`."""
    return exact_product(unit(widened(left)), unit(widened(right)).T)
