"""Mu and Goodman's ShapeWorld: one small coloured shape anywhere on black, drawn on the device."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.data.splits import SPLITS
from ctd_jax.functional.rounds import Observations, to_index
from ctd_jax.functional.vectors import Data
from ctd_jax.worlds.base import World, all_combinations, attributes_in_turn

# Each colour's hue, saturation and value, and how far each of those varies.
COLORS = {
    "red": (0, 0.9, 0.9),
    "blue": (2 / 3, 0.9, 0.9),
    "green": (1 / 3, 0.9, 0.9),
    "yellow": (1 / 6, 0.9, 0.9),
    "white": (1 / 6, 0, 1),
    "gray": (1 / 12, 0, 0.44),
}
COLOR_SPREAD = (0.02, 0.2, 0.2)
# Each shape's six equally likely sizes in pixels: the first, and the least and the greatest that the second then has.
# They are radii for a circle or an ellipse, and otherwise sides.
SHAPES = {
    "circle": [(size, size, size) for size in range(2, 8)],
    "ellipse": [(2, 3, 7), (3, 4, 7), (4, 6, 7), (5, 7, 7), (6, 2, 3), (7, 2, 3)],
    "square": [(size, size, size) for size in range(4, 10)],
    "rectangle": [(4, 6, 7), (5, 7, 7), (6, 2, 3), (7, 2, 3), (8, 2, 4), (9, 2, 5)],
    "triangle": [(size, size, size) for size in range(4, 10)],
}
SIDE = 64
PATCH = 16  # Every shape fits in a square of this side.
PLACES = 40  # A centre lies from pixel 8 to 47.


def render(color: Array, shape: Array, style: Array) -> Array:
    """Draws one object as `[64, 64, 3]`, given the numbers of its colour and its shape, and nine uniform draws."""
    first, least, most = jnp.array(list(SHAPES.values()))[shape, to_index(style[0], 6)]
    second = least + to_index(style[1], most - least + 1)
    width, height = jnp.where(style[2] < 0.5, jnp.array([first, second]), jnp.array([second, first]))
    patch = _coverage(shape, width, height, jnp.pi / 2 * style[3])[..., None] * _paint(color, style[4:7])
    return jax.lax.dynamic_update_slice(jnp.zeros((SIDE, SIDE, 3)), patch, (*to_index(style[7:], PLACES), 0))


def _coverage(shape: Array, width: Array, height: Array, angle: Array) -> Array:
    """Returns how much of each pixel of a patch the shape covers, from how far the pixel lies outside it."""
    x = jnp.arange(PATCH) + 0.5 - PATCH / 2
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    along, across = jnp.abs(cos * x + sin * x[:, None]), cos * x[:, None] - sin * x
    reach = jnp.hypot(along / width, across / height)
    oval = (reach - 1) * reach / jnp.hypot(along / width**2, across / height**2)
    box = jnp.maximum(along - width / 2, jnp.abs(across) - height / 2)
    triangle = jnp.maximum(across, 3**0.5 / 2 * along - across / 2) - width / 12**0.5
    return jnp.clip(0.5 - jnp.where(shape < 2, oval, jnp.where(shape < 4, box, triangle)), 0, 1)


def _paint(color: Array, style: Array) -> Array:
    """Returns red, green and blue."""
    varied = jnp.array(list(COLORS.values()))[color] + (2 * style - 1) * np.array(COLOR_SPREAD)
    sector, (saturation, value) = (np.array([5, 3, 1]) + 6 * varied[0]) % 6, varied[1:].clip(0, 1)
    return value * (1 - saturation * jnp.minimum(sector, 4 - sector).clip(0, 1))


@struct.dataclass
class SmallShapes:
    """`values` is `[objects, 2]`: the number of each object's colour and of its shape."""

    values: Data
    style_size = 9
    kind = "pictures"

    def observe(self, observations: Observations, training: bool) -> Array:
        colors, shapes = jnp.asarray(self.values)[observations.objects].T
        return jax.vmap(render)(colors, shapes, jnp.asarray(observations.styles))


def shapeworld() -> World:
    """Returns the 30 objects. Formulas are held out, and objects are not."""
    sizes = {"color": len(COLORS), "shape": len(SHAPES)}
    objects = all_combinations(tuple(sizes.values()))
    return World(
        source="ShapeWorld, drawn afresh at every observation",
        concepts=(*COLORS, *SHAPES),
        objects=objects,
        phrases=dict.fromkeys(SPLITS, objects),
        stimuli=SmallShapes(objects - objects.min(axis=0)),
        attributes=attributes_in_turn(sizes),
        holds_out=False,
    )
