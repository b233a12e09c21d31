"""The config files that ship with the package, and their recipes."""

import functools
import runpy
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
        channels = [changes | {"channel.kind": kind} for kind, changes in file.get("BY_CHANNEL", {}).items()]
        recipes += [
            defaults_of(world) | file["FAST"] | changes
            for changes in (file["FAST"], *file["VARIANTS"].values(), *channels)
        ]
    return recipes


def nearest_recipe(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values of the shipped recipe that is most like `settings`. The rest is the user's doing."""
    values = defaults_of(settings.world) | flatten(settings.to_dict())
    return min(shipped_recipes(settings.world), key=lambda recipe: sum(values[key] != recipe[key] for key in recipe))
