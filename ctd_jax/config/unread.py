"""Finds the keys that a user changed and a run does not read.

A world, encoder, game or channel that a user added is taken to read all of its keys.
"""

import logging
from collections.abc import Iterator, Sequence

from ctd_jax.config.shipped import nearest_recipe
from ctd_jax.config.systems import Rule, system_of
from ctd_jax.config.unread_rules import of_channel, of_population
from ctd_jax.settings import Settings, flatten, options
from ctd_jax.settings.keys import known_keys


def warn_of_unread(runs: Sequence[Settings], regimes: Sequence[str] = (), inputs: str = "") -> None:
    """`regimes` and `inputs`, the kind of input, are what the data allow and are, once that is known."""
    lines = []
    for settings in runs:
        values, recipe = flatten(settings.to_dict()), known_keys() | nearest_recipe(settings)
        reasons = unread_keys(settings, regimes, inputs)
        lines += [f"{key} has no effect, since {reasons[key]}" for key in reasons if values[key] != recipe[key]]
    for line in dict.fromkeys(lines):
        logging.getLogger(__name__).warning("warning: %s.", line)


def unread_keys(settings: Settings, regimes: Sequence[str] = (), inputs: str = "") -> dict[str, str]:
    """Returns each key that makes no difference to this run, with the reason."""
    regimes = regimes or settings.regime_names
    rules = [
        *of_channel(settings),
        *of_population(settings),
        *system_of(settings.world).unread(settings, regimes, inputs),
        *_of_sections(settings),
    ]
    if settings.curriculum:
        rules.append(
            (
                not set(settings.regime_names) <= set(regimes),
                ".regimes",
                "the curriculum does not score all that it lists",
            )
        )
    reasons: dict[str, str] = {}
    for applies, keys, reason in rules:
        section = ""
        for name in keys.split() if applies else ():
            section, _, name = name.rpartition(".") if "." in name else (section, "", name)
            reasons.setdefault(f"{section}.{name}".lstrip("."), reason)
    return reasons


def _of_sections(settings: Settings) -> Iterator[Rule]:
    for name, own in settings.sections:
        keys = " ".join(flatten({name: options.to_dict(own)}))
        yield name not in [part for _, part in settings.parts], keys, f"the run does not use {name}"
