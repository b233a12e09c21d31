"""The channels that only rule-RAVEN has: h, and the controls in which no sender learns."""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.layers import dense
from ctd_jax.channels import Channel, Message, Reading
from ctd_jax.channels.reinforce import Reinforce

_INIT = nn.initializers.lecun_uniform()


class Gru(Reinforce):
    """h: a GRU on each side. One that is not as wide as g gets a linear layer between them.

    In training it draws `samples` messages for each latent, which follow one another in the batch.
    """

    samples: int = 1

    def setup_cells(self) -> None:
        hidden, same = self.settings.hidden, self.settings.hidden == self.latent
        self.first_state = jnp.asarray if same else dense(hidden)
        self.sender_cell = nn.GRUCell(hidden, kernel_init=_INIT, recurrent_kernel_init=_INIT)
        self.receiver_lstm = nn.RNN(nn.GRUCell(hidden, kernel_init=_INIT, recurrent_kernel_init=_INIT))
        self.meaning = jnp.asarray if same else dense(self.latent)

    def first_carry(self, latents: Array) -> Any:
        return self.first_state(latents)

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        return super().send(latents.repeat(self.samples if training else 1, axis=0), length, blend, training)

    def loss(self, message: Message, task_loss: Array, training: bool) -> Array:
        """With several samples, a message's baseline is the mean loss of the others about the same problem."""
        if message.log_prob is None or self.samples == 1:
            return super().loss(message, task_loss, training)
        losses = jax.lax.stop_gradient(task_loss).reshape(-1, self.samples)
        baselines = (losses.sum(axis=1, keepdims=True) - losses) / (self.samples - 1)
        return message.log_prob * (losses - baselines).ravel() + message.penalty

    def logits(self, latents: Array, length: int) -> Array:
        """Returns `[rounds, length, tokens]` for pre-training. Each place follows the likeliest token before it."""
        state, embedded, places = self.first_carry(latents), jnp.tile(self.start, (len(latents), 1)), []
        for _ in range(length):
            state, output = self.sender_cell(state, embedded)
            places.append(self.outputs(output))
            embedded = self.sender_embedding(self.token_vectors(places[-1].argmax(axis=-1)))
        return jnp.stack(places, axis=1)

    def heard(self, tokens: Array) -> Message:
        """Returns the message of `[rounds, length]` tokens, in which the end token is the highest id."""
        ends = tokens == self.num_words
        vectors = jax.nn.one_hot(tokens, self.token_size)
        return Message(tokens, vectors, ends.cumsum(axis=1) == 0, jnp.zeros(len(tokens)), ends.astype(jnp.float32))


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
