"""Defaults that have changed between releases. A run that began under an earlier one keeps it."""

import logging
from collections.abc import Mapping
from typing import Any

from ctd_jax.settings import DEFAULTS, flatten

REVISION = 2  # Of the defaults. config.json holds it, from revision 2 on.
# For each revision, the keys whose defaults changed after it, with their values until then and today's in the recipes.
CHANGED_DEFAULTS: dict[int, dict[str, tuple[Any, Any]]] = {
    1: {"training.select_by": ("combined", "accuracy"), "evaluation.reuse": (1, 8)}
}
TODAY = {key: now for changes in CHANGED_DEFAULTS.values() for key, (_, now) in changes.items()}


def kept_defaults(stored: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys on which `config` has today's default and a stored run the default of its day, with the latter.

    `stored` is the run's config.json, or its record.
    """
    there, here, begun = DEFAULTS | flatten(stored["config"]), flatten(config), stored.get("revision", 1)
    return {
        key: then
        for revision, changes in CHANGED_DEFAULTS.items()
        for key, (then, now) in changes.items()
        if revision >= begun and there[key] == then and here[key] == now
    }


def announce_kept(kept: Mapping[str, Any], holder: str) -> None:
    for key, value in kept.items():
        logging.getLogger(__name__).warning(
            "warning: %s began when %s was %r by default, and keeps that. Give a new folder to use %r.",
            *(holder, key, value, TODAY[key]),
        )
