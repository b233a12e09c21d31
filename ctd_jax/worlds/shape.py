"""SHAPE: one coloured shape on black, in one cell of a 3×3 grid, rendered on the device (appendix B)."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds.base import (
    PAPER_PROTOCOL,
    World,
    all_combinations,
    attributes_in_turn,
    refuse_source,
    split_phrases,
)

SHAPES = ("circle", "ellipse", "square", "rectangle", "triangle")
COLORS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "white": (1, 1, 1),
    "gray": (0.5, 0.5, 0.5),
}
COLUMNS = ("left", "center", "right")
ROWS = ("top", "middle", "bottom")
SIZES = (len(SHAPES), len(COLORS), len(COLUMNS), len(ROWS))
SPLIT_SIZES = (203, 33, 34)

SIDE = 64
CELL = SIDE / 3
RADII = (7.0, 10.0)  # Of the circle around a shape, in pixels.
ASPECTS = (0.4, 0.6)  # Of ellipses and rectangles.
SHADES = (0.8, 1.0)


def render(values: Array, style: Array) -> Array:
    """Draws one object from its four attribute values and six uniform draws, as `[64, 64, 3]`."""
    radius = between(RADII, style[0])
    centre = (values[2:] + 0.5) * CELL + (2 * style[3:5] - 1) * (CELL / 2 - radius)
    return draw(values[0], values[1], centre, style[np.array([0, 1, 2, 5])], (SIDE, SIDE))


def draw(shape: Array, color: Array, centre: Array, style: Array, size: tuple[int, int]) -> Array:
    """Draws a shape about an (x, y) `centre`, on black. `style` draws its radius, aspect, rotation and shade."""
    radius = between(RADII, style[0])
    aspect = jnp.where((shape == 1) | (shape == 3), between(ASPECTS, style[1]), 1.0)
    cos, sin = jnp.cos(2 * jnp.pi * style[2]), jnp.sin(2 * jnp.pi * style[2])
    x, y = jnp.arange(size[1]) + 0.5 - centre[0], jnp.arange(size[0])[:, None] + 0.5 - centre[1]
    along, across = jnp.abs(cos * x + sin * y), cos * y - sin * x

    # How far each pixel lies outside the outline; the ellipse's is a first-order estimate.
    reach = jnp.sqrt(along**2 + (across / aspect) ** 2 + 1e-6)
    oval = (reach - radius) * reach * jax.lax.rsqrt(along**2 + (across / aspect**2) ** 2 + 1e-6)
    half_length = radius * jax.lax.rsqrt(1 + aspect**2)
    box = jnp.maximum(along - half_length, jnp.abs(across) - half_length * aspect)
    triangle = jnp.maximum(across, 3**0.5 / 2 * along - across / 2) - radius / 2
    outside = jnp.where(shape < 2, oval, jnp.where(shape < 4, box, triangle))
    paint = jnp.array(list(COLORS.values()))[color] * between(SHADES, style[3])
    return jnp.clip(0.5 - outside, 0, 1)[..., None] * paint


def between(bounds: tuple[float, float | Array], uniform: Array) -> Array:
    return bounds[0] + (bounds[1] - bounds[0]) * uniform


@struct.dataclass
class Drawings:
    """`values` is `[objects, 4]`: the index of each object's shape, colour, column and row."""

    values: Data
    style_size = 6
    kind = "pictures"

    def observe(self, observations: Observations, training: bool) -> Array:
        return jax.vmap(render)(jnp.asarray(self.values[observations.objects]), jnp.asarray(observations.styles))


@reads(PAPER_PROTOCOL, evaluation="reuse")
def load(settings: Settings) -> World:
    refuse_source(settings)
    objects = all_combinations(SIZES)
    return World(
        source="shapes drawn afresh at every observation",
        concepts=(*SHAPES, *COLORS, *COLUMNS, *ROWS),
        objects=objects,
        phrases=split_phrases(objects, SPLIT_SIZES, settings.data.seed),
        stimuli=Drawings(objects - np.min(objects, axis=0)),
        attributes=attributes_in_turn(dict(zip(("shape", "color", "column", "row"), SIZES, strict=True))),
        paper_protocol=True,
    )
