"""Defaults that have changed between releases. A run that began under an earlier one keeps it."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from ctd_jax.settings import DEFAULTS, flatten

REVISION = 7  # Of the defaults. config.json holds it from revision 2 on, and results.json from 3.
# The keys whose earlier defaults a borrower keeps with its lender.
OF_AGENTS = ("raven.", "channel.network", "channel.hidden", "channel.embedding")


class Change(NamedTuple):
    """A key's default until `revision` ended, and today's in the recipes.

    A `world`, a `channel` and a key that must be `on` narrow it.
    """

    revision: int
    key: str
    then: Any
    now: Any
    world: str = ""
    channel: str = ""
    on: str = ""


_LSTMS = ("gumbel", "quantized")
_RAVEN_SWITCHES: tuple[str, ...] = ("small_start", "blank_table", "scaled_pretraining")
_RAVEN_SWITCHES += ("closing_token", "passes", "sampled_feedback", "shared_pretraining")
_REINFORCE = {"channel.network": "gru", "channel.hidden": 96, "channel.entropy_bonus": 0.01}
_REINFORCE |= {"channel.diversity_bonus": 2.0, "decompose.steps": 2200, "decompose.learning_rate": 3e-3}
_REINFORCE |= {"compose.steps": 1200, "compose.learning_rate": 4e-3, "compose.validations": 4}
_STAGES_BEFORE_REINFORCE = {  # The last five of those keys, when it still had the codebook's recipe.
    "mnist": (1000, 5e-3, 100, 5e-4, 1),
    "shape": (2200, 5e-3, 100, 5e-4, 1),
    "qrc": (3000, 3e-3, 300, 5e-4, 2),
    "coco": (2000, 2e-3, 500, 3e-4, 4),
    "custom": (700, 1e-2, 100, 5e-4, 5),
}
CHANGES = (
    Change(1, "training.select_by", "combined", "accuracy"),
    Change(1, "evaluation.reuse", 1, 8),
    Change(1, "decompose.steps", 1600, 2200, "shape"),
    *(Change(1, "decompose.steps", 1600, 4400, "shape", channel) for channel in _LSTMS),
    Change(2, "data.jitter", 0.0, 0.5, "custom"),
    Change(2, "agents.self_check", 0.0, 1.0, "custom"),
    Change(2, "agents.logit_scale", 20.0, 10.0, "custom"),
    Change(2, "channel.beta2", 8.0, 2.0, "custom"),
    Change(2, "training.weight_decay", 0.0, 0.2, "custom"),
    Change(2, "decompose.steps", 1000, 700, "custom"),
    Change(2, "decompose.learning_rate", 5e-3, 1e-2, "custom"),
    Change(2, "decompose.validations", 4, 7, "custom"),
    Change(2, "compose.validations", 1, 5, "custom"),
    Change(2, "channel.network", "lstm", "gru", "thing", "reinforce"),
    Change(2, "channel.hidden", 100, 96, "thing", "reinforce"),
    Change(2, "channel.entropy_bonus", 0.2, 0.01, "thing", "reinforce"),
    Change(2, "channel.diversity_bonus", 0.0, 2.0, "thing", "reinforce"),
    Change(2, "decompose.steps", 1000, 1500, "thing", "reinforce"),
    Change(2, "decompose.learning_rate", 5e-3, 3e-3, "thing", "reinforce"),
    Change(2, "compose.steps", 200, 1200, "thing", "reinforce"),
    Change(2, "compose.learning_rate", 5e-4, 4e-3, "thing", "reinforce"),
    Change(2, "compose.validations", 2, 4, "thing", "reinforce"),
    Change(3, "agents.self_check", 0.0, 1.0, "thing", "codebook", "channel.send_indices"),
    Change(3, "raven.redraw", False, True, "raven"),
    Change(3, "channel.embedding", 32, 400, "raven"),
    Change(3, "decompose.steps", 120, 180, "raven"),
    Change(3, "compose.steps", 200, 2500, "thing", "gumbel"),
    Change(3, "compose.steps", 200, 1000, "thing", "quantized"),
    Change(3, "compose.steps", 100, 2500, "mnist", "gumbel"),
    Change(3, "compose.steps", 100, 1000, "mnist", "quantized"),
    Change(3, "training.continuous_share", 0.0, 0.2, "thing", "gumbel"),
    Change(3, "decompose.steps", 1000, 2000, "thing", "quantized"),
    Change(3, "decompose.learning_rate", 5e-3, 2e-3, "thing", "quantized"),
    Change(3, "scratch.rate_factor", 1.0, 2.5, "mnist"),
    Change(3, "compose.temperature_factor", 1.0, 2.0, "mnist", "gumbel"),
    Change(3, "scratch.rounds_factor", 1.0, 0.25, "mnist", "quantized"),
    *(Change(3, "decompose.temperature_factor", 1.0, 2.0, world, "gumbel") for world in ("thing", "mnist")),
    *(Change(3, "compose.learning_rate", 5e-4, 3e-3, world, own) for world in ("thing", "mnist") for own in _LSTMS),
    *(Change(3, "compose.validations", 2, 4, "thing", channel) for channel in _LSTMS),
    *(Change(3, "compose.validations", 1, 4, "mnist", channel) for channel in _LSTMS),
    Change(4, "decompose.steps", 1500, 3000, "qrc"),
    Change(4, "decompose.temperature_factor", 1.0, 2.0, "qrc", "gumbel"),
    Change(4, "agents.lstm_logit_scale", 10.0, 5.0, "qrc", "quantized"),
    *(Change(4, "training.continuous_share", 0.25, 0.45, "qrc", channel) for channel in _LSTMS),
    *(Change(4, "compose.steps", 300, 2500, "qrc", channel) for channel in _LSTMS),
    *(Change(4, "compose.learning_rate", 5e-4, 3e-3, "qrc", channel) for channel in _LSTMS),
    *(Change(4, "compose.validations", 2, 4, "qrc", channel) for channel in _LSTMS),
    Change(4, "raven.ramp", 2.0, 0.0, "raven"),
    Change(4, "raven.features", 2, 4, "raven"),
    Change(4, "raven.experts", 4, 2, "raven"),
    Change(4, "raven.pretraining_problems", 2000, 1200, "raven"),
    Change(4, "channel.entropy_bonus", 0.15, 0.03, "raven"),
    Change(4, "channel.diversity_bonus", 0.0, 1.0, "raven"),
    Change(4, "channel.baseline_decay", 0.9, 1.0, "raven"),
    Change(4, "decompose.steps", 150, 400, "raven"),
    Change(4, "decompose.learning_rate", 1e-2, 3e-3, "raven"),
    *(Change(4, f"raven.{key}", False, True, "raven") for key in _RAVEN_SWITCHES),
    Change(5, "scratch.pool_factor", 1.0, 3.0, "shape"),
    Change(5, "decompose.temperature_factor", 1.0, 2.0, "shape", "gumbel"),
    Change(5, "training.continuous_share", 0.45, 0.6, "shape", "quantized"),
    Change(5, "scratch.rate_factor", 1.0, 2.5, "shape", "quantized"),
    *(Change(5, "decompose.steps", 2200, 4400, "shape", channel) for channel in _LSTMS),
    *(Change(5, "compose.steps", 100, 2500, "shape", channel) for channel in _LSTMS),
    *(Change(5, "compose.learning_rate", 5e-4, 3e-3, "shape", channel) for channel in _LSTMS),
    *(Change(5, "compose.validations", 1, 4, "shape", channel) for channel in _LSTMS),
    Change(6, "data.mirror_distractors", False, True, "mnist"),
    Change(6, "data.split_mirrors", False, True, "mnist"),
    Change(6, "training.select_by", "ranking", "accuracy"),
    Change(6, "raven.restarts", 0, 3, "raven"),
    *(
        Change(6, key, then, now, world, "reinforce")
        for world, stages in _STAGES_BEFORE_REINFORCE.items()
        for (key, now), then in zip(_REINFORCE.items(), ("lstm", 100, 0.2, 0.0, *stages), strict=True)
        if then != now and (world, key) != ("qrc", "decompose.steps")
    ),
    *(Change(6, "compose.steps", 100, 1000, "custom", channel) for channel in _LSTMS),
    *(Change(6, "compose.learning_rate", 5e-4, 3e-3, "custom", channel) for channel in _LSTMS),
    *(Change(6, "compose.validations", 5, 4, "custom", channel) for channel in _LSTMS),
)


def kept_defaults(stored: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys on which `config` has today's default and a stored run the default of its day, with the latter.

    `stored` is the run's config.json, or its record.
    """
    there, here, begun = DEFAULTS | flatten(stored["config"]), flatten(config), stored.get("revision", 1)
    return {
        key: then
        for revision, key, then, now, world, channel, on in CHANGES
        if revision >= begun and world in ("", here["world"]) and channel in ("", here["channel.kind"])
        if there[key] == then and here[key] == now and here.get(on, True)
    }


def announce_kept(kept: Mapping[str, Any], holder: str) -> None:
    for key, value in kept.items():
        logging.getLogger(__name__).warning(
            "warning: %s began when %s was %r by default, and keeps that. Give a new folder to use today's.",
            *(holder, key, value),
        )
