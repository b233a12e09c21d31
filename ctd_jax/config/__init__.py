"""Keys in, objects out. The names here are those that a config file builds on. Imports no JAX."""

from ctd_jax.config.overrides import pick_variant
from ctd_jax.config.recipes import (
    LONGER_COMPOSE,
    LSTM_WITH_MUON,
    ONE_HOT_RECIPE,
    PAPER_RECIPE,
    REINFORCE_ON_PICTURES,
    REINFORCE_RECIPE,
    ROLES_RECIPE,
    SMOKE_RECIPE,
    with_adam,
    with_shared,
)

__all__ = [
    "LONGER_COMPOSE",
    "LSTM_WITH_MUON",
    "ONE_HOT_RECIPE",
    "PAPER_RECIPE",
    "REINFORCE_ON_PICTURES",
    "REINFORCE_RECIPE",
    "ROLES_RECIPE",
    "SMOKE_RECIPE",
    "pick_variant",
    "with_adam",
    "with_shared",
]
