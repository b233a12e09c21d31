"""Worlds: objects, their concepts and their splits."""

from collections.abc import Callable

from ctd_jax.settings import DataSettings
from ctd_jax.worlds import mnist, thing
from ctd_jax.worlds.base import Sightings, Stimuli, World

__all__ = ["WORLDS", "Sightings", "Stimuli", "World"]

WORLDS: dict[str, Callable[[DataSettings], World]] = {
    "thing": thing.load,
    "mnist": mnist.load,
}
