"""Whether a run is scored as a paper's were, so that the published figures may stand beside it. Imports no JAX."""

from collections.abc import Mapping
from typing import Any

from ctd_jax.settings import DEFAULTS, flatten
from ctd_jax.settings.keys import known_keys
from ctd_jax.settings.sections import OPENINGS

LEAST_ROUNDS = 1000  # The paper's number of test rounds. A smoke run has fewer.
# The keys that set the task, or that make the method another. The rest are the recipe, which is ours by default.
_TASK = (
    *("curriculum", "extensions", "evaluation.split", "evaluation.all_phrases", "game.distractors"),
    *("data.strict_holdout", "data.blank_digit", "data.concept_per_place", "data.mixed_lengths", "data.power_law"),
    *("decompose.oracle", "decompose.targets", "decompose.freeze", "compose.targets", "compose.freeze"),
    *(f"channel.{key}" for key in ("noise", "drop", "shuffle", "roles", "length_cost", *OPENINGS)),
    *(f"population.{key}" for key in ("senders", "receivers", "reset_every")),
)


def follows_protocol(results: Mapping[str, Any], required: Mapping[str, Any]) -> bool:
    """Tells whether a run has the default task, enough scored rounds, and the `required` values of further keys."""
    config = known_keys() | flatten(results["config"])
    wanted = {key: DEFAULTS[key] for key in _TASK} | dict(required)
    return config["evaluation.rounds"] >= LEAST_ROUNDS and wanted.items() <= config.items()
