"""The channels that only rule-RAVEN has: h, and the controls in which no sender learns."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.gru import GruReinforce
from ctd_jax.channels import Channel, Message, Reading
from ctd_jax.settings.reading import When, reads
from ctd_jax.zoo.rule_raven.settings import raven_of

ONE_SAMPLE = When("raven.samples is 1", lambda run: raven_of(run.settings).samples == 1)


@reads(Channel, channel="embedding shuffle length_cost entropy_bonus diversity_bonus", training="continuous_share")
@reads(raven="hidden samples closing_token sampled_feedback")
@reads(channel="baseline_decay", when=ONE_SAMPLE)
class Gru(GruReinforce):
    """h. With `closing`, the receiver reads an end token after a message that filled every place."""

    closing: bool = False

    @property
    def reader_name(self) -> str:
        """Checkpoints of the first release hold it under this name."""
        return "receiver_lstm"

    def _read_words(self, message: Message) -> Reading:
        if self.closing:
            end = self.heard(jnp.full((len(message.words), 1), self.num_words))
            words, vectors = jnp.hstack([message.words, end.words]), jnp.hstack([message.vectors, end.vectors])
            message = message._replace(words=words, vectors=vectors)
        return super()._read_words(message)


@reads()
class Silent(Channel):
    """No message: the receiver learns one meaning for all rounds."""

    has_words: ClassVar[bool] = False
    listening: ClassVar[tuple[str, ...]] = ("meaning",)

    def setup(self) -> None:
        self.meaning = self.param("meaning", nn.initializers.normal(0.1), (self.latent,))

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        nothing = jnp.zeros((len(latents), 1), jnp.int32)
        return Message(nothing, nothing[..., None], nothing > 0, jnp.zeros(len(latents)))

    def read(self, message: Message) -> Reading:
        rounds = len(message.words)
        return Reading(jnp.tile(self.meaning, (1, rounds, 1)), jnp.ones((1, rounds)))
