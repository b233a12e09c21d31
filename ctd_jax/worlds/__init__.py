"""Worlds: objects, their concepts and their splits."""

from collections.abc import Callable

from ctd_jax.settings import Settings
from ctd_jax.worlds import coco, custom, mnist, qrc, shape, thing
from ctd_jax.worlds.base import Sightings, Stimuli, World

__all__ = ["WORLDS", "Sightings", "Stimuli", "World"]

WORLDS: dict[str, Callable[[Settings], World]] = {
    "thing": thing.load,
    "shape": shape.load,
    "mnist": mnist.load,
    "coco": coco.load,
    "qrc": qrc.load,
    "custom": custom.load,
}
