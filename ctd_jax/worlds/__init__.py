"""Worlds: objects, their concepts and their splits.

A world's module loads on first use, so that the readers of users' files can be imported without JAX.
"""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from ctd_jax.settings import Settings
from ctd_jax.settings.reading import Declaration, declaration_of, reads
from ctd_jax.settings.registry import Registry

if TYPE_CHECKING:
    from ctd_jax.worlds.base import Observations, Stimuli, World

__all__ = ["WORLDS", "Observations", "Stimuli", "World"]


def _loader(name: str) -> Callable[[Settings], "World"]:
    return lambda settings: importlib.import_module(f"{__name__}.{name}").load(settings)


WORLDS: Registry[Callable[..., "World"]] = Registry(
    "world",
    {name: _loader(name) for name in ("thing", "shape", "mnist", "coco", "qrc", "custom", "values", "relations")},
    "The worlds. Each is a function from `Settings` to a `World`.",
)


def keys_read_by(world: str) -> Declaration:
    """Returns the config keys that a registered world declares, or else all that a world may read."""
    load = WORLDS.choose(world)
    if world not in WORLDS.added():
        load = importlib.import_module(f"{__name__}.{world}").load
    return declaration_of(load, reads("data", evaluation="reuse"))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(importlib.import_module(f"{__name__}.base"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
