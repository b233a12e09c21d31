"""A random permutation that can be read at a few places, with no sort of the whole."""

import jax
import jax.numpy as jnp
from jax import Array

ROUNDS = 32


def shuffled(key: Array, places: Array, count: int) -> Array:
    """Reads a random permutation of the numbers below `count`, by the swap-or-not shuffle (Hoang et al., 2012).

    Each round pairs the numbers up, and a hash of each pair decides whether its two change places.

    Args:
        key: a JAX random key, which decides the permutation.
        places: `[n]` numbers below `count`.
        count: the length of the permutation.

    Returns:
        `[n]`, the permutation's numbers at those places.

    >>> sorted(shuffled(jax.random.key(0), jnp.arange(5), 5).tolist())
    [0, 1, 2, 3, 4]
    """

    def swap_or_not(numbers: Array, bits: Array) -> tuple[Array, None]:
        partners = (bits[0] % count + count - numbers) % count
        hashed = (jnp.maximum(numbers, partners) ^ bits[1]) * jnp.uint32(0x85EBCA6B)
        hashed = (hashed ^ hashed >> 15) * jnp.uint32(0xC2B2AE35)
        return jnp.where(hashed >> 31, partners, numbers), None

    draws = jax.random.bits(key, (ROUNDS, 2), jnp.uint32)
    return jax.lax.scan(swap_or_not, places.astype(jnp.uint32), draws, unroll=4)[0].astype(jnp.int32)
