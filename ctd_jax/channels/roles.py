"""A codebook whose words are bound to roles by their place in the message. This is ours, not the paper's."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.codebook import Codebook
from ctd_jax.channels.message import Message, Reading
from ctd_jax.errors import UserError
from ctd_jax.settings.reading import reads


@reads(Codebook, channel="shuffle")
class RoleCodebook(Codebook):
    """Each role has an equal stretch of the message, which is a bag of its own. A lone word is about the whole object.

    Latents and meanings are `[rounds, (1 + roles) * latent]`: a vector for the whole object, and one for each role.
    """

    roles: int = 2

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        said = super().send(self._spoken(latents, length), length // self._bags(length), blend, training)
        return _regrouped(said, len(latents))._replace(penalty=said.penalty.reshape(len(latents), -1).mean(axis=1))

    def read(self, message: Message) -> Reading:
        rounds, length = message.words.shape
        bags = self._bags(length)
        meanings, weights = super().read(_regrouped(message, rounds * bags))
        silent = (0, self.roles * self.latent) if bags == 1 else (self.latent, 0)
        meanings = jnp.pad(meanings.reshape(len(meanings), rounds, -1), ((0, 0), (0, 0), silent))
        return Reading(meanings, weights[:, ::bags])

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        spoken = self._spoken(latents, message.words.shape[1])
        super().revise(spoken, _regrouped(message, len(spoken)), progress)

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        spoken = self._spoken(latents, message.words.shape[1])
        return super().imitation_loss(spoken, _regrouped(message, len(spoken))).reshape(len(latents), -1).mean(axis=1)

    @nn.nowrap
    def check_length(self, length: int) -> None:
        super().check_length(length // self._bags(length))

    @nn.nowrap
    def longest_message(self, phrase_length: int) -> int:
        return self.message_length(phrase_length)

    @nn.nowrap
    def _bags(self, length: int) -> int:
        if length > 1 and length % self.roles:
            raise UserError(
                f"A message of {length} words cannot be shared among {self.roles} roles; give it one word or a "
                f"multiple of {self.roles}."
            )
        return 1 if length == 1 else self.roles

    @nn.nowrap
    def _spoken(self, latents: Array, length: int) -> Array:
        """Returns a row for each bag."""
        whole, parts = jnp.split(latents, [self.latent], axis=1)
        return whole if length == 1 else parts.reshape(-1, self.latent)


def _regrouped(message: Message, rows: int) -> Message:
    words = message.words.reshape(rows, -1)
    return message._replace(
        words=words, vectors=message.vectors.reshape(*words.shape, -1), mask=message.mask.reshape(words.shape)
    )
