"""Agents: encoders, the sender and the receiver. They see inputs and masks, never concepts."""

from ctd_jax.agents.encoders import ENCODERS, Encoder
from ctd_jax.agents.receiver import Receiver
from ctd_jax.agents.sender import Sender

__all__ = ["ENCODERS", "Encoder", "Receiver", "Sender"]
