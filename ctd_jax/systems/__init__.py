"""Systems: a world's agents, curriculum and scoring. Each loads on first use, and its description without JAX."""

import importlib

from ctd_jax.settings import registry
from ctd_jax.systems.base import System

__all__ = ["SYSTEMS", "System", "system_of"]

# The worlds that have a system of their own, each with the module that holds its `SYSTEM`. All others are CtD's.
SYSTEMS = {"raven": "ctd_jax.zoo.rule_raven.system"}
CTD = "ctd_jax.zoo.ctd.system"


def system_of(world: str) -> System:
    """A world that a user has registered is CtD's, whatever its name."""
    return importlib.import_module(CTD if registry.added("world", world) else SYSTEMS.get(world, CTD)).SYSTEM
