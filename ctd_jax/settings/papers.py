"""Finds what the folders of `ctd_jax.zoo` add to the config, without naming any of them."""

import functools
import importlib
import pkgutil
from typing import Any

from ctd_jax.settings.options import Options

ZOO = "ctd_jax.zoo"


def systems() -> dict[str, str]:
    """Returns the module of each world that has a system of its own."""
    return _gathered("SYSTEMS")


def sections() -> dict[str, Options]:
    """Returns the defaults of each section that only the world of its name has."""
    return _gathered("SECTIONS")


def games() -> dict[str, type]:
    """Imports the papers' games, and returns them by their `game.kind`."""
    return {name: pkgutil.resolve_name(path) for name, path in _gathered("GAMES").items()}


@functools.cache
def _gathered(table: str) -> dict[str, Any]:
    folders = [found.name for found in pkgutil.iter_modules(importlib.import_module(ZOO).__path__) if found.ispkg]
    papers = (importlib.import_module(f"{ZOO}.{name}") for name in folders)
    return {name: entry for paper in papers for name, entry in getattr(paper, table, {}).items()}
