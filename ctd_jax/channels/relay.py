"""A channel between strangers: one channel says the words, and only their ids reach another, which reads them."""

from typing import ClassVar, Self

import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.base import Channel
from ctd_jax.channels.message import Message, Reading
from ctd_jax.functional.types import Latents, WordIds


class Relay(Channel):
    """The `teacher` always says its likeliest words, and passes on no gradient. The `pupil` reads them."""

    teacher: Channel = None  # type: ignore[assignment]
    pupil: Channel = None  # type: ignore[assignment]

    speaking: ClassVar[tuple[str, ...]] = ("teacher",)
    listening: ClassVar[tuple[str, ...]] = ("pupil",)

    @classmethod
    def between(cls, teacher: Channel, pupil: Channel) -> Self:
        """Returns the relay that takes the teacher's place in a game."""
        names = teacher.speaker, teacher.listener, teacher.shared_name
        return cls(teacher.vocabulary, teacher.latent, teacher.length, *names, teacher.settings, 1.0, teacher, pupil)

    def send(self, latents: Latents, length: int, blend: Array, training: bool) -> Message:
        said = self.teacher.send(latents, length, jnp.ones(()), False)
        return self.pupil.receive(said.words, said.mask)

    def spell(self, words: WordIds, ended: bool) -> Message:
        return self.pupil.spell(words, ended)

    def read(self, message: Message) -> Reading:
        return self.pupil.read(message)
