"""Agents: encoders, the sender and the receiver. They see inputs and masks, never concepts."""

from collections.abc import Callable, Mapping

import flax.linen as nn

from ctd_jax.agents.encoders import ENCODERS, Encoder
from ctd_jax.agents.receiver import Receiver
from ctd_jax.agents.sender import Sender
from ctd_jax.settings.reading import reads
from ctd_jax.settings.registry import Registry

__all__ = ["AGENTS", "ENCODERS", "Encoder", "Receiver", "Sender"]

AGENTS: Registry[Callable[..., Mapping[str, nn.Module]]] = Registry(
    "agents.kind",
    {"standard": reads()(lambda settings: {})},
    "The agents of a standard game. Each is a function from `Settings` to modules by name, which replace the game's.",
)
