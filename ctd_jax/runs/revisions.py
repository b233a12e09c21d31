"""Defaults that have changed between releases. A run that began under an earlier one keeps it."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from ctd_jax.settings import DEFAULTS, flatten

REVISION = 2  # Of the defaults. config.json holds it, from revision 2 on.


class Change(NamedTuple):
    """A key's default until `revision` ended, and today's in the recipes. With a `world`, only that one's changed."""

    revision: int
    key: str
    then: Any
    now: Any
    world: str = ""


CHANGES = (
    Change(1, "training.select_by", "combined", "accuracy"),
    Change(1, "evaluation.reuse", 1, 8),
    Change(1, "decompose.steps", 1600, 2200, "shape"),
)
TODAY = {change.key: change.now for change in CHANGES}


def kept_defaults(stored: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys on which `config` has today's default and a stored run the default of its day, with the latter.

    `stored` is the run's config.json, or its record.
    """
    there, here, begun = DEFAULTS | flatten(stored["config"]), flatten(config), stored.get("revision", 1)
    return {
        key: then
        for revision, key, then, now, world in CHANGES
        if revision >= begun and world in ("", here["world"]) and there[key] == then and here[key] == now
    }


def announce_kept(kept: Mapping[str, Any], holder: str) -> None:
    for key, value in kept.items():
        logging.getLogger(__name__).warning(
            "warning: %s began when %s was %r by default, and keeps that. Give a new folder to use %r.",
            *(holder, key, value, TODAY[key]),
        )
