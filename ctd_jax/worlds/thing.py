"""THING: 100,000 objects with five attributes of ten values, seen as one-hot vectors (appendix B, Figure 7)."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from ctd_jax.settings import Settings
from ctd_jax.worlds.base import Data, Sightings, World, all_combinations, refuse_source, split_phrases

ATTRIBUTES = {
    "shape": "circle ellipse square rectangle triangle oval pentagon hexagon star heart",
    "color": "red blue green yellow white gray orange purple pink brown",
    "size": "petite tiny small medium large huge miniature gigantic massive enormous",
    "age": "new vintage antique modern classic retro contemporary historic preowned timeless",
    "material": "wood metal plastic glass fabric ceramic paper leather stone rubber",
}
SPLIT_SIZES = (25_024, 950, 958)


@struct.dataclass
class OneHots:
    """Shows an object as the concatenated one-hot vectors of its attributes."""

    objects: Data
    size: int = struct.field(pytree_node=False)
    style_size = 0

    def observe(self, sightings: Sightings, training: bool) -> Array:
        return (self.objects[sightings.objects, :, None] == jnp.arange(self.size)).any(axis=1).astype(jnp.float32)


def load(settings: Settings) -> World:
    refuse_source(settings)
    concepts = tuple(" ".join(ATTRIBUTES.values()).split())
    objects = all_combinations((10,) * len(ATTRIBUTES))
    return World(
        source="100,000 generated objects",
        concepts=concepts,
        objects=objects,
        phrases=split_phrases(objects, SPLIT_SIZES, settings.data.seed),
        stimuli=OneHots(objects, len(concepts)),
    )
