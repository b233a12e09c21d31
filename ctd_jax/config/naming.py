"""What the game `naming` needs of a config's other keys. Imports no JAX."""

from collections.abc import Mapping
from typing import Any

from ctd_jax.errors import UserError
from ctd_jax.settings import DEFAULTS, listed

KINDS = {"game.kind": "naming", "channel.kind": "predicates"}
# These keys change how the paper's game is played, so the game `naming` needs them at their defaults.
OF_THE_PAPERS_GAME = (
    *("agents.kind", "curriculum", "decompose.oracle", "compose.load", "training.pooled"),
    *("data.mixed_lengths", "data.power_law", "population.imitation", "population.lesson_steps"),
    *("channel.repeats", "channel.adaptive_vocabulary", "channel.send_indices", "channel.roles"),
)


def misfit(values: Mapping[str, Any]) -> str:
    """Returns a key whose value cannot go with the game `naming`, or "" if there is none.

    Args:
        values: a config's dotted keys and their values.
    """
    needed = KINDS | {key: DEFAULTS[key] for key in OF_THE_PAPERS_GAME}
    from_scratch = "regimes" if "C/D" in listed(str(values["regimes"])) else ""
    return next((key for key, value in needed.items() if values[key] != value), from_scratch)


def check_fit(values: Mapping[str, Any]) -> None:
    """Raises `UserError` if the game or its channel is in use beside a `misfit`.

    Args:
        values: as for `misfit`.
    """
    if any(values[key] == kind for key, kind in KINDS.items()) and (key := misfit(values)):
        raise UserError(
            f"{key}={values[key]} does not go with the game naming, which is played over the channel predicates. "
            "Change that key, or start from a config with the paper's game, such as custom:codebook."
        )
