"""REINFORCE with GRUs. Its words are sampled, so the cells take token ids, which is faster than taking vectors."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax import kernels
from ctd_jax.agents.layers import Dense
from ctd_jax.channels import Message, Reading
from ctd_jax.channels.recurrent import Token, stop_chances, up_to_the_end
from ctd_jax.channels.reinforce import Reinforce
from ctd_jax.settings.options import is_on
from ctd_jax.settings.reading import reads

FORCED = 1e9  # Added to a token's logit, it decides the choice.


class Cell(nn.Module):
    """Its parameters have the names of Flax's."""

    size: int

    @nn.compact
    def __call__(self, embeddings: Array) -> Callable[[Array, Array], Array]:
        """Returns the step from states and tokens to the next states. Each token's embedding meets the gates once."""
        table = jnp.hstack([Dense(self.size, name=f"i{gate}")(embeddings) for gate in "rzn"])
        layers = [Dense(self.size, use_bias=gate == "n", name=f"h{gate}").weights(self.size) for gate in "rzn"]
        weights = jnp.hstack([kernel for kernel, _ in layers])
        return functools.partial(kernels.gru_step, table=table, weights=weights, bias=layers[-1][1])


class Reader(nn.Module):
    size: int

    @nn.compact
    def __call__(self, embeddings: Array, tokens: Array) -> list[Array]:
        """Returns the state after each place of `[rounds, length]` tokens. The first depends on its token alone."""
        step, count = Cell(self.size, name="cell")(embeddings), len(embeddings)
        states = [step(jnp.zeros((count, self.size)), jnp.arange(count))[tokens[:, 0]]]
        for place in tokens.T[1:]:
            states.append(step(states[-1], place))
        return states


@reads(Reinforce)
class GruReinforce(Reinforce):
    """A GRU on each side. One that is not as wide as the latent gets a linear layer between them.

    In training it draws `samples` messages for each latent, which follow one another in the batch.
    """

    samples: int = 1

    @nn.nowrap
    def output_layer(self) -> nn.Module:
        return Dense(self.token_size)

    def setup_cells(self) -> None:
        hidden, same = self.settings.hidden, self.settings.hidden == self.latent
        self.first_state = jnp.asarray if same else Dense(hidden)
        self.sender_cell = Cell(hidden)
        setattr(self, self.reader_name, Reader(hidden))
        self.meaning = jnp.asarray if same else Dense(self.latent)

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        if not training:
            return self.heard(self.logits(latents, length).argmax(axis=-1))
        logits, words = self._speak(latents, self._noise(length, self.samples * len(latents)))
        log_probs, chosen = jax.nn.log_softmax(logits, axis=1), jax.nn.one_hot(words, self.token_size, axis=1)
        log_prob, entropy = (jnp.sum(share * log_probs, axis=1).T for share in (chosen, -jnp.exp(log_probs)))
        heard = self.heard(words.T)
        tokens = Token(
            heard.words,
            heard.vectors,
            jnp.asarray(heard.ends),
            log_prob,
            entropy,
            jnp.exp(log_probs).transpose(2, 0, 1),
        )
        return self.message_of(tokens, latents.repeat(self.samples, axis=0), blend, training)

    def loss(self, message: Message, task_loss: Array, training: bool) -> Array:
        """With several samples, a message's baseline is the mean loss of the others about the same latent."""
        if message.log_prob is None or self.samples == 1:
            return super().loss(message, task_loss, training)
        losses = jax.lax.stop_gradient(task_loss + self.cost_of_length(message)).reshape(-1, self.samples)
        baselines = (losses.sum(axis=1, keepdims=True) - losses) / (self.samples - 1)
        return message.log_prob * (losses - baselines).ravel() + message.penalty

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        wanted = message.vectors.transpose(1, 2, 0)
        log_probs = jax.nn.log_softmax(self._speak(latents, FORCED * wanted)[0], axis=1)
        return -jnp.sum(jnp.sum(wanted * log_probs, axis=1).T * up_to_the_end(message.mask), axis=1)

    def logits(self, latents: Array, length: int, sampled: bool = False) -> Array:
        """Returns `[rounds, length, tokens]`. Each place follows the likeliest token before it, or a sampled one."""
        noise = self._noise(length, len(latents)) if sampled else jnp.zeros((length, 1, len(latents)))
        return self._speak(latents, noise)[0].transpose(2, 0, 1)

    def heard(self, tokens: Array) -> Message:
        """Returns the message of `[rounds, length]` tokens, in which the end token is the highest id."""
        ends = tokens == self.num_words
        vectors = jax.nn.one_hot(tokens, self.token_size)
        return Message(tokens, vectors, ends.cumsum(axis=1) == 0, jnp.zeros(len(tokens)), ends.astype(jnp.float32))

    def _noise(self, length: int, messages: int) -> Array:
        """Added to the logits, it makes the likeliest token a sample."""
        return jax.random.gumbel(kernels.quick_key(self.make_rng("channel")), (length, self.token_size, messages))

    def _speak(self, latents: Array, noise: Array) -> tuple[Array, Array]:
        """Returns `[length, tokens, messages]` logits, and the tokens that are likeliest once `noise` is added.

        Messages are the last axis, since a CPU is slow along one as short as the vocabulary.
        """
        step = self.sender_cell(jnp.vstack([self.sender_embedding(jnp.eye(self.token_size)), self.start]))
        state = step(self.first_state(latents), jnp.full(len(latents), self.token_size))
        state = state.repeat(noise.shape[-1] // len(latents), axis=0)
        logits: list[Array] = []
        words: list[Array] = []
        for place_noise in noise:
            state = step(state, words[-1]) if words else state
            logits.append(self.outputs(state).T)
            words.append((logits[-1] + place_noise).argmax(axis=0))
        return jnp.stack(logits), jnp.stack(words)

    def _read_words(self, message: Message) -> Reading:
        """Tokens are sampled, so a message stops at one place. The blank of a dropped word is one more token."""
        ends, blanks = message.vectors[..., -1] * self.can_end, int(is_on(self.settings.drop))
        tokens = jnp.where(ends > 0, self.num_words, message.words)
        tokens = jnp.where(message.vectors.any(axis=-1), tokens, self.token_size) if blanks else tokens
        embeddings = self.receiver_embedding(jnp.eye(self.token_size + blanks, self.token_size))
        *_, last = states = getattr(self, self.reader_name)(embeddings, tokens)
        if self.can_end:
            last = sum(stops[:, None] * state for stops, state in zip(stop_chances(ends).T, states, strict=True))
        return Reading(self.meaning(last)[None], jnp.ones((1, len(tokens))))
