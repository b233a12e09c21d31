"""Keys that give JAX's own random numbers through one call of a kernel.

On a CPU, XLA makes each draw a loop of many small operations, which is slow to compile and to run.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl, threefry_prng_impl

from ctd_jax.kernels.library import call, lanes_for

STANDARD = "threefry2x32"


def quick_key(key: Array, lanes: int | None = None) -> Array:
    """Returns a key that draws the same numbers as `key`, and sooner where the kernel applies."""
    lanes = lanes_for() if lanes is None else lanes
    if not (lanes and jax.config.values["jax_threefry_partitionable"] and jax.random.key_impl(key) == STANDARD):
        return key
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_generator(lanes))


def standard_key(key: Array) -> Array:
    """Undoes `quick_key`, for a user's code. Some of JAX's samplers, such as `poisson`, take no other kind of key."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=STANDARD)


@functools.cache
def _generator(lanes: int) -> Any:
    def encrypt(key: Array, first: Any, shape: tuple[int, ...], words: tuple[int, ...]) -> Array:
        result = jax.ShapeDtypeStruct((math.prod(shape), *words), np.uint32)
        return call("ctd_threefry", [result], key, jnp.asarray(first, np.uint32), lanes=lanes)[0].reshape(shape + words)

    def random_bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
        return encrypt(key, 0, shape, ()) if width == 32 else threefry_prng_impl.random_bits(key, width, shape)

    return define_prng_impl(
        key_shape=(2,),
        seed=threefry_prng_impl.seed,
        split=lambda key, shape: encrypt(key, 0, shape, (2,)),
        random_bits=random_bits,
        fold_in=lambda key, number: encrypt(key, number, (), (2,)),
        name="ctd_threefry",
        tag=f"ctd{lanes}",
    )
