"""Finds the keys that a user changed and no part of the run reads. That imports the parts, and JAX with them."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ctd_jax.config.shipped import nearest_recipe
from ctd_jax.config.systems import RUN, system_of
from ctd_jax.errors import UserError
from ctd_jax.settings import Json, Settings, flatten, registry
from ctd_jax.settings.keys import known_keys
from ctd_jax.settings.reading import Declaration, Run, conditions_of, declaration_of, reads

if TYPE_CHECKING:
    from ctd_jax.training.stage import Stage

# The keys that a curriculum only hands on, with the names by which a game or a channel declares them.
HANDED_ON = {"scratch.pool_factor": "stage.sender_pool", "training.balanced": "stage.sender_pool"} | {
    f"{section}.{name}": f"stage.{name}"
    for section in ("decompose", "compose", "scratch")
    for name in ("targets", "sender_pool", "receiver_pool", "temperature_factor")
}


def warn_of_unread(
    runs: Sequence[Settings], data: Mapping[str, Json] | None = None, stages: Sequence["Stage"] = ()
) -> None:
    """Logs one warning for each key that differs from the nearest shipped recipe and has no effect.

    Args:
        runs: their settings.
        data, stages: as for `unread_keys`.
    """
    lines = []
    for settings in runs:
        values, recipe = flatten(settings.to_dict()), known_keys() | nearest_recipe(settings)
        try:
            reasons = unread_keys(settings, data, stages)
        except UserError:  # A part is missing, which the run itself will say.
            continue
        lines += [f"{key} has no effect, since {reasons[key]}" for key in reasons if values[key] != recipe[key]]
    for line in dict.fromkeys(lines):
        logging.getLogger(__name__).warning("warning: %s.", line)


def unread_keys(
    settings: Settings, data: Mapping[str, Json] | None = None, stages: Sequence["Stage"] = ()
) -> dict[str, str]:
    """Returns each key that no part of a run reads, with the reason.

    Args:
        settings: the run's.
        data: what its config.json says of its data, once they are loaded.
        stages: its curriculum, once that is built. It may score fewer regimes than the config lists.
    """
    scored = [regime for stage in stages for regime in stage.regimes] or settings.regime_names
    run = Run(dataclasses.replace(settings, regimes=",".join(scored), channel=settings.channel_in_use), data or {})
    run = run._replace(longest_stage=max(stage.steps for stage in stages)) if stages else run
    parts = system_of(settings.world).parts(run)
    with_sections = [name for key, name in settings.parts if registry.options_of(registry.added(key, name))]
    parts[RUN] += declaration_of(reads(*with_sections))

    reasons = {key: _why_unread(key, parts, run) for key in flatten(settings.to_dict())}
    for key in HANDED_ON.keys() & reasons.keys():
        reasons[key] = reasons[key] or _why_unread(HANDED_ON[key], parts, run)
    if settings.curriculum and not set(settings.regime_names) <= set(scored):
        reasons["regimes"] = "the curriculum does not score all that it lists"
    return {key: reason for key, reason in reasons.items() if reason}


def _why_unread(key: str, parts: Mapping[str, Declaration], run: Run) -> str:
    """Returns "" for a key that some part reads."""
    reasons = [
        next((f"{part} reads it only if {when.text}" for when in conditions if not when.holds(run)), "")
        for part, declaration in parts.items()
        for conditions in conditions_of(key, declaration)
    ]
    if reasons:
        return reasons[0] if all(reasons) else ""
    section = key.partition(".")[0]
    if section != run.settings.world and run.settings.options_of(section):
        return f"the run does not use {section}"
    return f"it is not read by {' or '.join(part for part in parts if part != RUN) or RUN}"
