"""The changes to the defaults that several config files share."""

from collections.abc import Mapping
from typing import Any

from ctd_jax.settings import DEFAULTS
from ctd_jax.settings.sections import OPENINGS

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
    "training.optimiser": "adam",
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
    "scratch.steps_factor": 1,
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

# What the search gave an LSTM with Muon. Its C/D has the steps and the rate of the two stages.
LSTM_WITH_MUON: dict[str, Any] = {
    "decompose.learning_rate": 0.02,
    "compose.steps": 850,
    "compose.learning_rate": 0.01,
    "compose.validations": 4,
    "scratch.steps_factor": 1,
    "scratch.rate_factor": 1.0,
    "scratch.share_factor": 1.0,
}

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
    """Returns all that each variant of a world changes, with `paper`, `smoke` and `open` among them.

    Args:
        variants: by its name, the dotted keys that each variant changes beyond the shared recipe of that name.
    """
    shared = {"paper": PAPER_RECIPE, "smoke": SMOKE_RECIPE, "open": OPEN_RECIPE}
    return {name: {**shared.get(name, {}), **variants.get(name, {})} for name in (*shared, *variants)}


def with_adam(
    fast: Mapping[str, Any], adam: Mapping[str, Any], changes: Mapping[str, Mapping[str, Any]]
) -> dict[str, Mapping[str, Any]]:
    """Returns changes that were tuned on a world's Adam recipe as changes to its fast one.

    Args:
        fast, adam: the dotted keys that each of the two recipes changes from the defaults.
        changes: by the name of a variant or a channel, what it changes from the Adam recipe.
    """
    values = {**DEFAULTS, **adam}
    to_adam = {key: values[key] for key in fast if fast[key] != values[key]}
    return {name: {**to_adam, **changed} for name, changed in changes.items()}
