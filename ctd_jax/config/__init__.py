"""Finds config files, applies overrides, and holds what their variants share."""

import functools
import inspect
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from ctd_jax.data import in_memory
from ctd_jax.errors import UserError, choose
from ctd_jax.files import accessible, user_path
from ctd_jax.settings import DEFAULTS, OPENINGS, Settings, flatten, known_keys, unknown_key, validate
from ctd_jax.systems import system_of

Config: TypeAlias = ConfigDict | Mapping[str, object] | str | Path

# Table 11 and appendices E and G. An epoch is 30,000 rounds, or 3,000 steps; the paper trains for 200.
PAPER_RECIPE: dict[str, Any] = {
    "agents.latent": 100,
    "agents.centre": False,
    "agents.self_check": 0.0,
    "agents.similarity": "dot",
    "agents.logit_scale": 1.0,
    "agents.lstm_logit_scale": 1.0,
    "channel.distance": "l2",
    "channel.restarts": "C-CB",
    "channel.usage_decay": 0.99,
    "channel.beta1": 1.0,
    "channel.beta2": 1.0,
    "channel.hidden": 100,
    "channel.embedding": 500,
    "channel.end_token": True,
    "data.shift": 0,
    "data.jitter": 0.0,
    "training.pooled": False,
    "training.balanced": False,
    "training.schedule": "constant",
    "training.clip_norm": 0.0,
    "training.weight_decay": 0.0,
    "training.continuous_share": 0.0,
    "training.select_by": "combined",
    "evaluation.validation_rounds": 1000,
    "evaluation.reuse": 1,
    **{f"scratch.{key}_factor": 1.0 for key in ("rate", "rounds", "pool")},
    **{
        f"{stage}.{key}": value
        for stage in ("decompose", "compose")
        for key, value in {"steps": 600_000, "learning_rate": 5e-4, "rounds": 10, "validations": 200}.items()
    },
}

SMOKE_RECIPE: dict[str, Any] = {
    "num_seeds": 2,
    "decompose.steps": 40,
    "decompose.validations": 2,
    "compose.steps": 10,
    "compose.validations": 1,
    "evaluation.rounds": 100,
    "evaluation.validation_rounds": 20,
}

OPEN_RECIPE: dict[str, Any] = {"data.mixed_lengths": True, **{f"channel.{key}": True for key in OPENINGS}}

# Roles are learned in COMPOSE, so that stage is longer and faster than a bag's, and nothing is zero-shot.
ROLES_RECIPE: dict[str, Any] = {
    "regimes": "D,CtD",
    "channel.roles": True,
    "compose.steps": 600,
    "compose.learning_rate": 3e-3,
    "compose.validations": 3,
}

# An LSTM has yet to learn a second word when COMPOSE begins, where a codebook is only refined.
LONGER_COMPOSE: dict[str, Any] = {"compose.steps": 1000, "compose.learning_rate": 3e-3, "compose.validations": 4}

# The fast recipe of a world of one-hot vectors.
ONE_HOT_RECIPE: dict[str, Any] = {
    "agents.encoder": "mlp",
    "decompose.steps": 1000,
    "decompose.learning_rate": 5e-3,
    "decompose.rounds": 128,
    "decompose.sender_pool": 256,
    "decompose.receiver_pool": 128,
    "decompose.validations": 5,
    "compose.steps": 200,
    "compose.learning_rate": 5e-4,
    "compose.rounds": 128,
    "compose.sender_pool": 128,
    "compose.receiver_pool": 128,
    "compose.validations": 2,
}
# What REINFORCE changes in that. It was tuned on THING's validation rounds.
REINFORCE_RECIPE: dict[str, Any] = {
    "channel.network": "gru",
    "channel.hidden": 96,
    "channel.entropy_bonus": 0.01,
    "channel.diversity_bonus": 2.0,
    "decompose.steps": 1500,
    "decompose.learning_rate": 3e-3,
    "compose.steps": 1200,
    "compose.learning_rate": 4e-3,
    "compose.validations": 4,
}
# REINFORCE needs a longer DECOMPOSE where the agents must also learn to see.
REINFORCE_ON_PICTURES: dict[str, Any] = REINFORCE_RECIPE | {"decompose.steps": 2200}


def with_shared(**variants: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Returns all that each variant of a world changes, given what it changes beyond the recipes above."""
    shared = {"paper": PAPER_RECIPE, "smoke": SMOKE_RECIPE, "open": OPEN_RECIPE}
    return {name: {**shared.get(name, {}), **variants.get(name, {})} for name in (*shared, *variants)}


def make_config(variant: str, fast: Mapping[str, Any], **variants: Mapping[str, Any]) -> ConfigDict:
    """Builds a world's config from its fast recipe and what each variant changes, beyond the recipes above."""
    return pick_variant(variant, fast, with_shared(**variants))


def pick_variant(variant: str, fast: Mapping[str, Any], variants: Mapping[str, Mapping[str, Any]]) -> ConfigDict:
    """Builds a config from its fast recipe and all that each variant changes."""
    changes = choose("The config's variant", variant or "fast", {"fast": {}, **variants})
    return with_overrides(Settings().to_dict(), {**fast, **changes})


def load_config(name: str | Path, overrides: Mapping[str, object] | None = None) -> ConfigDict:
    """Loads a shipped config by name or any config by path, as in `mnist`, `mnist:smoke` or `mine.py:paper`.

    `overrides` maps dotted keys to values; text is parsed to the key's type. `data.source` may be a DataFrame or a
    dict of columns. Naming a channel brings its own changes to a fast recipe, if it has any.
    """
    location, variant = str(name), ""
    if ":" in Path(location).name:
        location, variant = location.rsplit(":", 1)
    path = _find(location)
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


def overridden_keys(config: Config) -> set[str]:
    """Returns the keys that were given as overrides when a config was loaded, even those that changed nothing.

    Args:
        config: what `load_config` returned. Any other config has none.
    """
    return getattr(config, "_overridden_keys", set())


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Returns `settings` with new values for some dotted keys."""
    return to_settings(_overridden(settings, changes))


def to_settings(config: ConfigDict | Mapping[str, Any]) -> Settings:
    settings = validate(config.to_dict() if isinstance(config, ConfigDict) else config)
    system_of(settings.world).check(settings)
    return settings


def load_extensions(paths: Iterable[str]) -> None:
    """Runs files for the parts that they register."""
    for path in paths:
        try:
            runpy.run_path(str(user_path(path)))
        except Exception as error:
            raise UserError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error


def nearest_recipe(settings: Settings) -> dict[str, Any]:
    """Returns the keys and values of the shipped recipe that is most like `settings`. The rest is the user's doing."""
    values = flatten(settings.to_dict())
    return min(_recipes(settings.world), key=lambda recipe: sum(values[key] != recipe[key] for key in DEFAULTS))


@functools.cache
def _recipes(world: str) -> list[dict[str, Any]]:
    """The fast recipe comes first. A user's own file starts from the bare defaults."""
    recipes = []
    for own in filter(None, (_shipped_file(world), {"FAST": {}, "VARIANTS": with_shared()})):
        channels = [changes | {"channel.kind": kind} for kind, changes in own.get("BY_CHANNEL", {}).items()]
        recipes += [DEFAULTS | own["FAST"] | changes for changes in (own["FAST"], *own["VARIANTS"].values(), *channels)]
    return recipes


@functools.cache
def _shipped_file(world: str) -> dict[str, Any]:
    return runpy.run_path(str(_shipped()[world])) if world in _shipped() else {}


def _overridden(settings: Settings, overrides: Mapping[str, Any]) -> ConfigDict:
    """A channel's own recipe replaces only those values that are still the fast recipe's."""
    overrides = flatten(with_data_held(overrides))
    kind, values = overrides.get("channel.kind"), flatten(settings.to_dict())
    for name, recipe in _shipped_file(settings.world).get("BY_CHANNEL", {}).items():
        if name == kind != settings.channel.kind and nearest_recipe(settings) is (fast := _recipes(settings.world)[0]):
            overrides = {key: value for key, value in recipe.items() if values[key] == fast[key]} | overrides
    return with_overrides(settings.to_dict(), overrides)


def _shipped() -> dict[str, Path]:
    package = Path(__file__).parents[1]  # A wheel holds the configs inside the package, a checkout beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("[a-z]*.py"))}


def _needs_argument(function: Any) -> bool:
    return any(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values())


def _find(location: str) -> Path:
    with accessible():
        if user_path(location).is_file():
            return user_path(location)
    shipped = _shipped()
    if location.removesuffix(".py") not in shipped:
        raise UserError(f"There is no config {location!r}; give the path of a file or one of {', '.join(shipped)}.")
    return shipped[location.removesuffix(".py")]


def with_overrides(config: dict[str, Any], overrides: Mapping[str, Any]) -> ConfigDict:
    known = known_keys()
    for key, value in flatten(with_data_held(overrides)).items():
        if key not in known:
            raise unknown_key(key)
        section, _, name = key.rpartition(".")
        (config.setdefault(section, {}) if section else config)[name] = _parse(value, type(known[key]))
    return ConfigDict(to_settings(config).to_dict()).lock()


def with_data_held(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A DataFrame, or a dict of columns, may stand for `data.source`."""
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
