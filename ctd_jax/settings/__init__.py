"""A checked config as frozen dataclasses, and the means by which a part declares its keys. Imports no JAX."""

from ctd_jax.settings.data import DataSettings
from ctd_jax.settings.discovery import DiscoverySettings
from ctd_jax.settings.keys import DEFAULTS, flatten
from ctd_jax.settings.schema import Json, Settings, listed
from ctd_jax.settings.sections import (
    AgentSettings,
    ChannelSettings,
    ComposeSettings,
    DecomposeSettings,
    EvaluationSettings,
    GameSettings,
    PopulationSettings,
    ScratchSettings,
    StageSettings,
    TrainingSettings,
)

__all__ = [
    "DEFAULTS",
    "AgentSettings",
    "ChannelSettings",
    "ComposeSettings",
    "DataSettings",
    "DecomposeSettings",
    "DiscoverySettings",
    "EvaluationSettings",
    "GameSettings",
    "Json",
    "PopulationSettings",
    "ScratchSettings",
    "Settings",
    "StageSettings",
    "TrainingSettings",
    "flatten",
    "listed",
]
