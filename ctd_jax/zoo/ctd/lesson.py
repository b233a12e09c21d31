"""A lesson: a trained channel says the words, and only their ids reach a new one, which reads them."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.base import Channel, Message, Reading


class Lesson(Channel):
    teacher: Channel
    pupil: Channel

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        said = self.teacher.send(latents, length, jnp.ones(()), False)
        heard = self.pupil.spell(said.words, ended=False)
        return heard._replace(vectors=heard.vectors * said.mask[..., None], mask=said.mask)

    def spell(self, words: Array, ended: bool) -> Message:
        return self.pupil.spell(words, ended)

    def read(self, message: Message) -> Reading:
        return self.pupil.read(message)

    @nn.nowrap
    def message_length(self, phrase_length: int) -> int:
        return self.teacher.message_length(phrase_length)

    @nn.nowrap
    def owner_of(self, name: str) -> str:
        return "sender" if name == "teacher" else "receiver"
