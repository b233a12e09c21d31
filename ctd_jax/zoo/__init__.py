"""One folder for each paper, with its game, agents, curriculum and tables. Imports no JAX.

A folder's `__init__` says what it adds: `SYSTEMS`, the module that holds the `SYSTEM` of each world of its own, and
`GAMES`, the class of each `game.kind`. Nothing outside the folder names it, so it can be deleted.
"""

import functools
import importlib
import pkgutil


def systems() -> dict[str, str]:
    """Returns the module of each world that has a system of its own."""
    return _declared("SYSTEMS")


def games() -> dict[str, type]:
    """Imports the papers' games, and returns them by their `game.kind`."""
    return {name: pkgutil.resolve_name(path) for name, path in _declared("GAMES").items()}


@functools.cache
def _declared(table: str) -> dict[str, str]:
    papers = (importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))
    return {name: path for paper in papers for name, path in getattr(paper, table, {}).items()}
