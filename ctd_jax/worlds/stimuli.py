"""The stimuli that several worlds share."""

import functools
import math

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.vectors import Data

SHIFT, BRIGHTNESS, TINT = 1 / 12, 0.3, 0.1


@struct.dataclass
class OneHots:
    """Shows an object as the concatenated one-hot vectors of its attributes."""

    objects: Data
    size: int = struct.field(pytree_node=False)
    style_size = 0
    kind = "concepts"

    def observe(self, observations: Observations, training: bool) -> Array:
        concepts = jnp.asarray(self.objects[observations.objects])
        one_hots = (concept[:, None] == jnp.arange(self.size) for concept in concepts.T)
        return functools.reduce(jnp.logical_or, one_hots).astype(jnp.float32)


@struct.dataclass
class WideOneHots(OneHots):
    """Shows each attribute of an object as a one-hot vector of the full `size`, one after another."""

    kind = "arrays"

    def observe(self, observations: Observations, training: bool) -> Array:
        one_hots = self.objects[observations.objects, :, None] == jnp.arange(self.size)
        return one_hots.reshape(len(one_hots), -1).astype(jnp.float32)


@struct.dataclass
class Rows:
    """Shows each object as its row of `rows`: features as they are, or an image of bytes scaled to 0–1."""

    rows: Data
    kind: str = struct.field(pytree_node=False, default="arrays")
    style_size = 0

    def observe(self, observations: Observations, training: bool) -> Array:
        inputs = jnp.asarray(self.rows[observations.objects], jnp.float32)
        return inputs / 255 if self.rows.dtype == jnp.uint8 else inputs


@struct.dataclass
class Jittered:
    """Shows pictures as `Rows` does, but augments them in training with a random shift and a change of light.

    At a `strength` of 1 a picture moves by up to a twelfth of its side, and its edge is repeated. Its brightness
    changes by up to 30%, and that of each colour by a further 10%.
    """

    rows: Data
    strength: float = struct.field(pytree_node=False)
    kind = "pictures"
    style_size = 6
    styled_in_training_only = True

    def observe(self, observations: Observations, training: bool) -> Array:
        images = jnp.asarray(self.rows[observations.objects])
        if not training:
            return images.astype(jnp.float32) / 255
        draws, side = self.strength * (2 * observations.styles - 1), images.shape[1]
        margin = math.ceil(self.strength * side * SHIFT)
        corners = margin + jnp.rint(draws[:, :2] * side * SHIFT).astype(jnp.int32)
        padded = jnp.pad(images, ((0, 0), (margin, margin), (margin, margin), (0, 0)), "edge")
        images = jax.vmap(lambda image, corner: jax.lax.dynamic_slice(image, (*corner, 0), images.shape[1:]))(
            padded, corners
        )
        gains = jnp.exp(BRIGHTNESS * draws[:, 2:3] + TINT * draws[:, 3:]) / 255
        return jnp.minimum(images * gains[:, None, None], 1)
