"""The dotted keys of a config: which exist, their defaults, and in which of them two runs may differ."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from ctd_jax.errors import UserError, suggest
from ctd_jax.settings import options, papers, registry
from ctd_jax.settings.options import Options
from ctd_jax.settings.schema import Settings

# Keys that say how a run is carried out and not what it is. They may change when it resumes.
INCIDENTAL = ("training.seeds_at_once", "training.save_seconds", "training.allow_changed_code")
# Keys that say where the data are. They may change too, if the data's fingerprint does not.
LOCATIONS = ("data.source", "data.backbone")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns the values of a nested mapping under their dotted keys.

    Args:
        config: the mapping.
        prefix: begins every key.
    """
    flat = {}
    for key, value in config.items():
        flat.update(flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value})
    return flat


DEFAULTS = flatten(Settings().to_dict())


def declared_sections() -> dict[str, Options]:
    """Returns the sections that registered parts and the papers' worlds declare, with their defaults."""
    declared = registry.declared()
    for name in declared:
        is_taken = name in Settings.__dataclass_fields__ or name in papers.sections()
        if is_taken or not re.fullmatch(r"[A-Za-z][\w-]*", name):
            raise UserError(f"{name!r} cannot name a section of the config, so a part with options needs another name.")
    return declared | papers.sections()


def known_keys() -> dict[str, Any]:
    """Returns every key with its default: the package's, and those of the `declared_sections`."""
    return DEFAULTS | flatten({name: options.to_dict(section) for name, section in declared_sections().items()})


def defaults_of(world: str) -> dict[str, Any]:
    """Returns the keys that every config of a world has, with their defaults."""
    section = papers.sections().get(world)
    return DEFAULTS | (flatten({world: options.to_dict(section)}) if section else {})


def unknown_key(key: str) -> UserError:
    """Returns the error for a dotted key that nothing declares, with the nearest one that exists."""
    return UserError(f"{key} is not a config key.{suggest(key, known_keys())} docs/reference/config.md lists them all.")


def tunable_keys(settings: Settings) -> list[str]:
    """Returns the keys in which runs that train together may differ. A user's curriculum may read any key."""
    if settings.curriculum:
        return []
    compiled = [name for key, name in settings.parts if key in ("agents.encoder", "channel.kind", "game.kind")]
    sections = {name: section for name, section in vars(settings).items() if dataclasses.is_dataclass(section)}
    sections |= {name: section for name, section in settings.sections if name in compiled}
    return [f"{name}.{key}" for name, section in sections.items() for key in options.tunable_keys(section)]


def program_of(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values that runs must share to train together."""
    free = tunable_keys(settings)
    return {key: value for key, value in flatten(settings.to_dict()).items() if key not in free}
