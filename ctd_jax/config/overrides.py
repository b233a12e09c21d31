"""Puts new values in a config, and checks the outcome."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ctd_jax.config.systems import system_of
from ctd_jax.data import in_memory
from ctd_jax.errors import choose
from ctd_jax.settings import Settings, flatten
from ctd_jax.settings.keys import known_keys, unknown_key
from ctd_jax.settings.validation import validate


def to_settings(config: ConfigDict | Mapping[str, Any]) -> Settings:
    """Checks a config, also against what its world's system can run, and freezes it.

    Args:
        config: a key that it leaves out takes its default.
    """
    settings = validate(config.to_dict() if isinstance(config, ConfigDict) else config)
    system_of(settings.world).check(settings)
    return settings


def pick_variant(variant: str, fast: Mapping[str, Any], variants: Mapping[str, Mapping[str, Any]]) -> ConfigDict:
    """Builds the config of one variant.

    Args:
        variant: its name, or "" for the fast recipe.
        fast: the dotted keys that the fast recipe changes from the defaults.
        variants: by its name, all that each variant changes from the fast recipe.
    """
    changes = choose("The config's variant", variant or "fast", {"fast": {}, **variants})
    return with_overrides(Settings().to_dict(), {**fast, **changes})


def with_overrides(config: dict[str, Any], overrides: Mapping[str, Any]) -> ConfigDict:
    """Returns a checked and locked config with new values.

    Args:
        config: a nested dict, which is changed in place.
        overrides: dotted keys and their values; text is parsed to the key's type.
    """
    for key, value in parsed(overrides).items():
        section, _, name = key.rpartition(".")
        (config.setdefault(section, {}) if section else config)[name] = value
    return ConfigDict(to_settings(config).to_dict()).lock()


def parsed(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns overrides under their dotted keys, with text read as each key's type.

    Args:
        overrides: nested or flat.
    """
    known, flat = known_keys(), flatten(with_data_held(overrides))
    for key in flat:
        if key not in known:
            raise unknown_key(key)
    return {key: _parse(value, type(known[key])) for key, value in flat.items()}


def with_data_held(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Registers data that stand for `data.source`, and returns the overrides with their name in their place.

    Args:
        overrides: nested or flat. `data.source` may be a DataFrame or a dict of columns.
    """
    section = overrides.get("data")
    source = overrides.get("data.source", section.get("source") if isinstance(section, Mapping) else None)
    if not in_memory.is_data(source):
        return dict(overrides)
    rest = {"data": {**section, "source": ""}} if isinstance(section, Mapping) else {}
    return flatten({**overrides, "data.source": "", **rest}) | {"data.source": in_memory.register_dataset(source)}


def _parse(value: Any, kind: type) -> Any:
    """Reads text as `kind`. What does not parse is left for validation to name."""
    if not isinstance(value, str):
        return value
    if kind is bool:
        return {"true": True, "1": True, "false": False, "0": False}.get(value.lower(), value)
    try:
        return kind(value)
    except ValueError:
        return value
