"""RELATIONS, a world of ours: one coloured shape to the left of another, anywhere in a 32×64 picture."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from ctd_jax.functional.rounds import Observations
from ctd_jax.functional.vectors import Data
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads
from ctd_jax.worlds import shape
from ctd_jax.worlds.base import PAPER_PROTOCOL, World, refuse_source

SHAPES = ("circle", "ellipse", "square", "triangle")
SIZE = (32, 64)
MARGIN = shape.RADII[1]
GAPS = (20.0, 34.0)  # Between the shapes' centres, in pixels. Both may be in the same half of the picture.
HELD_OUT_BINDINGS = 2  # Of a colour to a shape, for validation and again for test.


def render(concepts: Array, style: Array) -> Array:
    """Draws one object from its concepts (left colour, left shape, right colour, right shape) and 12 uniform draws."""
    gap = shape.between(GAPS, style[0])
    left = shape.between((MARGIN, SIZE[1] - MARGIN - gap), style[1])
    kinds = jnp.array([shape.SHAPES.index(name) for name in SHAPES])

    def draw_shape(binding: Array, x: Array, draws: Array) -> Array:
        centre = jnp.array([x, shape.between((MARGIN, SIZE[0] - MARGIN), draws[4])])
        return shape.draw(kinds[binding[1] - len(shape.COLORS)], binding[0], centre, draws[:4], SIZE)

    return draw_shape(concepts[:2], left, style[2:7]) + draw_shape(concepts[2:], left + gap, style[7:])


@struct.dataclass
class Scenes:
    objects: Data
    style_size = 12
    kind = "pictures"

    def observe(self, observations: Observations, training: bool) -> Array:
        return jax.vmap(render)(jnp.asarray(self.objects[observations.objects]), jnp.asarray(observations.styles))


@reads(PAPER_PROTOCOL, evaluation="reuse")
def load(settings: Settings) -> World:
    """Lists the pairs of shapes that differ in both colour and form. So each has three others with its concepts."""
    refuse_source(settings)
    colours, forms = np.split(np.arange(len(shape.COLORS) + len(SHAPES)), [len(shape.COLORS)])
    pairs = itertools.product(itertools.permutations(colours, 2), itertools.permutations(forms, 2))
    objects = np.array([np.ravel(pair, "F") for pair in pairs], np.int32)
    rng = np.random.default_rng(settings.data.seed)
    held_out = np.column_stack([rng.permutation(ids)[: 2 * HELD_OUT_BINDINGS] for ids in (colours, forms)])
    has_held_out = (objects.reshape(-1, 2, 1, 2) == held_out).all(axis=-1).any(axis=1)
    validation, test = (of_split.any(axis=1) for of_split in np.split(has_held_out, 2, axis=1))
    concepts = (*shape.COLORS, *SHAPES)
    names = [
        [f"{concepts[colour]} {concepts[form]}" for colour, form in bindings] for bindings in np.split(held_out, 2)
    ]
    return World(
        source="pairs of shapes drawn afresh at every observation",
        concepts=concepts,
        objects=objects,
        phrases={
            "train": objects[~validation & ~test],
            "validation": objects[validation & ~test],
            "test": objects[test],
        },
        stimuli=Scenes(objects),
        notes=(f"Held out: {', '.join(names[0])} (validation); {', '.join(names[1])} (test)",),
        roles=2,
        swaps_are_hard=True,
        paper_protocol=True,
    )
