"""Checks a nested mapping of keys, and turns it into settings."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ctd_jax.errors import UserError
from ctd_jax.settings import options, papers, registry
from ctd_jax.settings.data import DataSettings
from ctd_jax.settings.keys import declared_sections, known_keys, unknown_key
from ctd_jax.settings.schema import LANGUAGE_KEYS, RESNET, SETUP_WORLD, Settings, listed
from ctd_jax.settings.sections import OWNERS


def validate(config: Mapping[str, Any]) -> Settings:
    """Turns a config into settings. What only some systems allow is checked by `to_settings`.

    Args:
        config: a nested mapping. A key that is left out takes its default.
    """
    declared = declared_sections()
    shared = (
        {key: value for key, value in config.items() if key not in declared} if isinstance(config, Mapping) else config
    )
    settings = options.build(Settings(), shared, "", unknown_key)
    used = {name for key, name in settings.parts if registry.options_of(registry.added(key, name))}
    for world in papers.sections():
        if world == settings.world:
            used.add(world)
        elif world in config:
            raise UserError(
                f"The section {world} belongs to the world {world}, and {settings.setup or settings.world} has no use "
                f"for it; leave out the keys {world}.*, or give --config={world}."
            )
    sections = {
        name: options.build(declared[name], config.get(name, {}), f"{name}.", unknown_key)
        for name in sorted(used | (declared.keys() & config.keys()))
    }
    settings = dataclasses.replace(settings, sections=tuple(sections.items()))
    if settings.setup:
        if settings.world not in (Settings.world, SETUP_WORLD):
            raise UserError(f"The setup {settings.setup} brings its own data; leave out world={settings.world}.")
        settings = dataclasses.replace(settings, world=SETUP_WORLD)
    data = dataclasses.replace(_with_backbone(settings), labels_optional=not settings.has_oracle)
    settings = dataclasses.replace(settings, data=data)
    if not re.fullmatch(r"([1-9]\d*/[1-9]\d*/[1-9]\d*,)+", settings.agents.layers.replace(" ", "") + ","):
        raise UserError(f"agents.layers is {settings.agents.layers!r}; list kernel/stride/channels, as 4/2/16,3/2/32.")
    check_names("decompose.freeze", listed(settings.decompose.freeze), OWNERS)
    check_names("compose.freeze", listed(settings.compose.freeze), OWNERS)
    check_names("evaluation.curves", listed(settings.evaluation.curves), LANGUAGE_KEYS)
    _check_channel(settings)
    _check_roles(settings)
    settings.population.check("population")
    if settings.data.power_law and settings.data.mixed_lengths:
        raise UserError(
            "data.mixed_lengths asks for every length equally often, and data.power_law does not; pick one."
        )
    return settings


def of_stored(config: Mapping[str, Any], **changes: Any) -> Settings:
    """Returns the settings of a finished run's agents and rounds.

    Its curriculum, its extensions and the checkpoint that it started from need not be at hand.

    Args:
        config: the run's.
        changes: new values for whole keys or sections.
    """
    sections = {key.partition(".")[0] for key in known_keys()}
    kept = {key: value for key, value in config.items() if key in sections}
    unhooked = dict.fromkeys(("curriculum", "extensions", "metrics"), "")
    unhooked |= {"compose": config["compose"] | {"init_from": ""}}
    return validate(kept | unhooked | changes)


def check_names(key: str, names: Iterable[str], allowed: Sequence[str]) -> None:
    """Refuses a key that lists a name which is not allowed.

    Args:
        key: what the message calls it.
        names: what it lists.
        allowed: what it may list.
    """
    for name in names:
        if name not in allowed:
            raise UserError(f"{key} holds {name!r}; list some of {', '.join(allowed)}, separated by commas.")


def _with_backbone(settings: Settings) -> DataSettings:
    """COCO always has one."""
    data = settings.data
    return dataclasses.replace(data, backbone=data.backbone or RESNET) if settings.world == "coco" else data


def _check_channel(settings: Settings) -> None:
    """The shipped channels are not imported to be asked, since that would load JAX. One of them has a codebook."""
    channel = settings.channel
    has_codebook = getattr(registry.added("channel.kind", channel.kind), "has_codebook", channel.kind == "codebook")
    needs = [f"channel.{key}" for key in channel.openings] + ["compose.load=codebook"] * (
        settings.compose.load == "codebook"
    )
    if needs and not has_codebook:
        raise UserError(f"{needs[0]} needs channel.kind=codebook or a subclass of it, not {channel.kind}.")
    if channel.network == "transformer" and channel.hidden % 4:
        raise UserError(f"channel.hidden is {channel.hidden}; a Transformer has four heads, so give a multiple of 4.")
    if channel.adaptive_vocabulary and channel.split_cosine > channel.merge_cosine:
        raise UserError(
            "channel.split_cosine is above channel.merge_cosine, so new words would merge at once; lower it."
        )


def _check_roles(settings: Settings) -> None:
    channel, encoder = settings.channel_in_use, settings.agents.encoder
    needs = {
        "channel.kind=codebook": channel.kind == "codebook" and not registry.added("channel.kind", channel.kind),
        "agents.encoder=strided": encoder in ("strided", "auto"),
        "channel.adaptive_length=False": not channel.adaptive_length,
        "data.mixed_lengths=False": not settings.data.mixed_lengths,
        "decompose.oracle=True": settings.has_oracle,
    }
    if channel.roles and not all(needs.values()):
        lacking = " and ".join(need for need, met in needs.items() if not met)
        raise UserError(f"channel.roles needs {lacking}; set that, or channel.roles=False.")
