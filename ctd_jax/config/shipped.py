"""The config files that ship with the package, and their recipes."""

import functools
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ctd_jax.config.recipes import with_shared
from ctd_jax.settings import Settings, flatten
from ctd_jax.settings.keys import defaults_of


def shipped_paths() -> dict[str, Path]:
    """Returns the path of each shipped config by its name."""
    package = Path(__file__).parents[1]  # A wheel holds the configs inside the package, a checkout beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("[a-z]*.py"))}


@functools.cache
def shipped_file(world: str) -> dict[str, Any]:
    """Returns the globals of a world's config file, or nothing if none ships with the package."""
    return runpy.run_path(str(shipped_paths()[world])) if world in shipped_paths() else {}


@functools.cache
def shipped_recipes(world: str) -> list[dict[str, Any]]:
    """Returns the keys and values of each recipe for a world: the fast one first, and the bare defaults last."""
    recipes = []
    for file in filter(None, (shipped_file(world), {"FAST": {}, "VARIANTS": with_shared()})):
        fast = defaults_of(world) | file["FAST"]
        recipes += [fast | changes for changes in (file["FAST"], *file["VARIANTS"].values())]
        for base, table in _channel_tables(world, file):
            recipes += [base | changes | {"channel.kind": kind} for kind, changes in table.items()]
    return recipes


def nearest_recipe(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values of the shipped recipe that is most like `settings`. The rest is the user's doing."""
    return _nearest(settings.world, flatten(settings.to_dict()))


def channel_changes(world: str, values: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """Returns what naming a channel changes in a config's `values`. A key that the user has changed stays."""
    tables = _channel_tables(world, shipped_file(world))
    return _brought(world, values, [(base, table.get(kind, {})) for base, table in tables])


def adam_changes(world: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what takes the fast recipe of THING, MNIST or SHAPE to its variant `adam`, likewise."""
    file = shipped_file(world)
    changes = file["VARIANTS"]["adam"] if "ADAM_BY_CHANNEL" in file else {}
    return _brought(world, values, [(shipped_recipes(world)[0], changes)])


def _brought(world: str, values: Mapping[str, Any], offers: list[tuple[dict, dict]]) -> dict[str, Any]:
    """Takes pairs of a recipe and its changes, and applies the pair whose recipe `values` is most like."""
    nearest = _nearest(world, values)
    return {
        key: value
        for recipe, changes in offers
        for key, value in changes.items()
        if recipe == nearest and values[key] == recipe[key]
    }


def _nearest(world: str, values: Mapping[str, Any]) -> dict[str, Any]:
    values = defaults_of(world) | dict(values)
    return min(shipped_recipes(world), key=lambda recipe: sum(values[key] != recipe[key] for key in recipe))


def _channel_tables(world: str, file: dict[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Returns each recipe that has changes for some channels, with those changes."""
    tables = (("FAST", "BY_CHANNEL"), ("ADAM", "ADAM_BY_CHANNEL"))
    return [(defaults_of(world) | file[recipe], file[table]) for recipe, table in tables if table in file]
