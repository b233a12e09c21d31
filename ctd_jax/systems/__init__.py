"""Systems: a world's agents, curriculum and scoring. Each loads on first use, and its description without JAX."""

import importlib

from ctd_jax import zoo
from ctd_jax.settings import SETUP_WORLD, registry
from ctd_jax.systems.base import System

__all__ = ["System", "system_of"]

CTD = "ctd_jax.zoo.ctd.system"


def system_of(world: str) -> System:
    """A world is CtD's unless a paper in the zoo claims it. One that a user has registered is, whatever its name."""
    claimed = {} if registry.added("world", world) else zoo.systems() | {SETUP_WORLD: f"{__name__}.setup"}
    return importlib.import_module(claimed.get(world, CTD)).SYSTEM
