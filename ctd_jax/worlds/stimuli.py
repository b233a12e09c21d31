"""The stimuli that several worlds share."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from ctd_jax.worlds.base import Data, Sightings


@struct.dataclass
class OneHots:
    """Shows an object as the concatenated one-hot vectors of its attributes."""

    objects: Data
    size: int = struct.field(pytree_node=False)
    style_size = 0
    kind = "concepts"

    def observe(self, sightings: Sightings, training: bool) -> Array:
        return (self.objects[sightings.objects, :, None] == jnp.arange(self.size)).any(axis=1).astype(jnp.float32)


@struct.dataclass
class Rows:
    """Shows each object as its row of `rows`: features as they are, or an image of bytes scaled to 0–1."""

    rows: Data
    kind: str = struct.field(pytree_node=False, default="arrays")
    style_size = 0

    def observe(self, sightings: Sightings, training: bool) -> Array:
        seen = jnp.asarray(self.rows[sightings.objects], jnp.float32)
        return seen / 255 if self.rows.dtype == jnp.uint8 else seen
