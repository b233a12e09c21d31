"""Finds a config's file, runs it, and applies the user's overrides."""

import inspect
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from ctd_jax.config.naming import misfit
from ctd_jax.config.overrides import parsed, to_settings, with_data_held, with_overrides
from ctd_jax.config.shipped import adam_changes, channel_changes, shipped_file, shipped_paths, shipped_recipes
from ctd_jax.errors import UserError
from ctd_jax.files import accessible, user_path
from ctd_jax.settings import Settings, flatten

Config: TypeAlias = ConfigDict | Mapping[str, object] | str | Path
# The recipes with Muon were tuned for the default values of these, and with others may learn nothing.
NEED_ADAM = ("game.kind", "agents.kind", "agents.encoder", "channel.kind", "decompose.oracle")


def load_config(name: str | Path, overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """Loads a config. Naming a channel or a game brings its own changes to a fast recipe, if it has any.

    Args:
        name: a shipped config's name or any config's path, as in `mnist`, `mnist:smoke` or `mine.py:paper`.
        overrides: dotted keys and their values; text is parsed to the key's type. `data.source` may be a DataFrame or a
            dict of columns.
    """
    path, variant = _find(name)
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        config = get_config(variant) if variant or _needs_argument(get_config) else get_config()
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"get_config() of {path} gave no config: {type(error).__name__}: {error}") from error
    overrides = flatten(with_data_held(overrides or {}))
    loaded = _overridden(to_settings(config), overrides)
    vars(loaded)["_overridden_keys"] = overridden_keys(config) | overrides.keys()  # An attribute would become a key.
    return loaded


def is_shipped(name: str | Path) -> bool:
    """Tells whether a config's file is one of the package's.

    Args:
        name: as for `load_config`.
    """
    return any(map(_find(name)[0].samefile, shipped_paths().values()))


def overridden_keys(config: Config) -> set[str]:
    """Returns the keys that were given as overrides when a config was loaded, even those that changed nothing.

    Args:
        config: what `load_config` returned. Any other config has none.
    """
    return getattr(config, "_overridden_keys", set())


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Returns settings with new values, which are checked.

    Args:
        settings: what to start from.
        changes: dotted keys and their values.
    """
    return to_settings(_overridden(settings, changes))


def load_extensions(paths: Iterable[str]) -> None:
    """Runs files for the parts that they register.

    Args:
        paths: of Python files.
    """
    for path in paths:
        try:
            runpy.run_path(str(user_path(path)))
        except Exception as error:
            raise UserError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error


def _overridden(settings: Settings, overrides: Mapping[str, Any]) -> ConfigDict:
    """A key may bring a recipe with it, which replaces only those values that are still the fast recipe's."""
    overrides, values = parsed(overrides), flatten(settings.to_dict())
    file, fast, kind = (
        shipped_file(settings.world),
        shipped_recipes(settings.world)[0],
        overrides.get("channel.kind", ""),
    )
    brought = file.get("CODEBOOK", {}) if misfit(values | overrides) and not misfit(values) else {}
    brought = {key: value for key, value in brought.items() if values[key] == fast[key]}
    changed_keys = {key for key in NEED_ADAM if overrides.get(key, values[key]) != values[key]}
    has_a_recipe = {"channel.kind"} if kind in file.get("BY_CHANNEL", {}) else set()
    adam = adam_changes(settings.world, values) if changed_keys - has_a_recipe else {}
    brought |= adam | (channel_changes(settings.world, values | adam, kind) if "channel.kind" in changed_keys else {})
    return with_overrides(settings.to_dict(), brought | overrides)


def _needs_argument(function: Any) -> bool:
    return any(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values())


def _find(name: str | Path) -> tuple[Path, str]:
    """Returns a config's file and its variant."""
    location, variant = str(name).rsplit(":", 1) if ":" in Path(name).name else (str(name), "")
    with accessible():
        if user_path(location).is_file():
            return user_path(location), variant
    shipped = shipped_paths()
    if location.removesuffix(".py") not in shipped:
        raise UserError(f"There is no config {location!r}; give the path of a file or one of {', '.join(shipped)}.")
    return shipped[location.removesuffix(".py")], variant
