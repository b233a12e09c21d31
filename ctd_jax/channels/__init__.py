"""Channels: how a sender's latent becomes a message, and how the receiver reads it."""

from ctd_jax.channels.base import Channel, Message, Reading
from ctd_jax.channels.codebook import Codebook

__all__ = ["CHANNELS", "Channel", "Message", "Reading"]

CHANNELS: dict[str, type[Channel]] = {
    "codebook": Codebook,
}
