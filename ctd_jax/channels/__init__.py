"""Channels: how a sender's latent becomes a message, and how the receiver reads it."""

from ctd_jax.channels.base import Channel
from ctd_jax.channels.codebook import Codebook
from ctd_jax.channels.continuous import Continuous
from ctd_jax.channels.gumbel import Gumbel
from ctd_jax.channels.message import Message, Reading, Turn
from ctd_jax.channels.predicates import Predicates
from ctd_jax.channels.quantized import Quantized
from ctd_jax.channels.recurrent import Recurrent, Token
from ctd_jax.channels.reinforce import Reinforce
from ctd_jax.settings.registry import Registry

__all__ = [
    "CHANNELS",
    "Channel",
    "Codebook",
    "Continuous",
    "Gumbel",
    "Message",
    "Predicates",
    "Quantized",
    "Reading",
    "Recurrent",
    "Reinforce",
    "Token",
    "Turn",
]

CHANNELS: Registry[type[Channel]] = Registry(
    "channel.kind",
    {
        "codebook": Codebook,
        "gumbel": Gumbel,
        "quantized": Quantized,
        "reinforce": Reinforce,
        "continuous": Continuous,
        "predicates": Predicates,
    },
    "The channels. Each is a subclass of `Channel`.",
)
