"""The REINFORCE channel: the sender samples words, and learns from the task loss alone (Williams, 1992)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ctd_jax.channels.message import Message
from ctd_jax.channels.recurrent import Recurrent, Token
from ctd_jax.settings.reading import reads


@reads(Recurrent, channel="entropy_bonus diversity_bonus baseline_decay")
class Reinforce(Recurrent):
    """Samples its words in training, and says the likeliest when it is scored."""

    speaking: ClassVar[tuple[str, ...]] = (*Recurrent.speaking, "baseline", "batches")

    def setup(self) -> None:
        super().setup()
        self.baseline = self.variable("stats", "baseline", jnp.zeros, ())
        self.batches = self.variable("stats", "batches", jnp.zeros, ())

    def emit(self, outputs: Array, training: bool) -> Token:
        if not training:
            return self.categorical_token(jax.nn.one_hot(outputs.argmax(axis=-1), self.token_size))
        log_probs = jax.nn.log_softmax(outputs)
        vector = jax.nn.one_hot(jax.random.categorical(self.make_rng("channel"), outputs), self.token_size)
        return self.categorical_token(vector)._replace(
            log_prob=jnp.sum(vector * log_probs, axis=-1),
            entropy=-jnp.sum(jnp.exp(log_probs) * log_probs, axis=-1),
            chances=jnp.exp(log_probs),
        )

    def loss(self, message: Message, task_loss: Array, training: bool) -> Array:
        """Summed log-probability times the loss above its running mean, less the entropy bonus."""
        if message.log_prob is None:
            return super().loss(message, task_loss, training)
        task_loss = stop_gradient(task_loss + self.cost_of_length(message))
        surrogate = message.log_prob * (task_loss - self.baseline.value)
        self.batches.value += 1
        weight = jnp.maximum(1 / self.batches.value, 1 - self.settings.baseline_decay)
        self.baseline.value += weight * (task_loss.mean() - self.baseline.value)
        return surrogate + message.penalty
