"""Mu and Goodman's agents: recurrent networks that say and read a message, trained by straight-through Gumbel."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax import reads
from ctd_jax.agents.layers import Dense
from ctd_jax.channels import Gumbel, Token, Turn
from ctd_jax.functional import straight_through
from ctd_jax.functional.types import Key, Latents
from ctd_jax.games.interaction import Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.zoo.mu_goodman.games import ConceptGame
from ctd_jax.zoo.mu_goodman.rounds import IS_TARGET, FormulaRounds, Shown

UNIFORM_SHARE = 0.1  # Of the chances from which a word is drawn in training.


@reads(Gumbel)
class StraightThroughGumbel(Gumbel):
    """Sends whole words in training too, and gives them the gradient of relaxed samples."""

    def emit(self, outputs: Array, training: bool) -> Token:
        if not training:
            return super().emit(outputs, training)
        chances = (1 - UNIFORM_SHARE) * jax.nn.softmax(outputs) + UNIFORM_SHARE / self.token_size
        relaxed = super().emit(jnp.log(chances), training)
        return self.categorical_token(straight_through(relaxed.vector, jax.nn.one_hot(relaxed.word, self.token_size)))


class PrototypeSender(nn.Module):
    """Joins the mean encoding of its targets to that of its distractors."""

    encoder: nn.Module

    @nn.compact
    def __call__(self, shown: Shown, training: bool) -> Latents:
        encodings = self.encoder(shown.inputs, training)[shown.rows]
        prototypes = jnp.hstack([part.mean(axis=1) for part in jnp.split(encodings, 2, axis=1)])
        return Dense(encodings.shape[-1])(prototypes)


@dataclass(frozen=True)
class GumbelGame(ConceptGame):
    """An object's log-odds are the dot product of its encoding with what the receiver understood."""

    def play(self, agents: BoundAgents, batch: FormulaRounds, key: Key, *, training: bool) -> tuple[Array, Interaction]:
        turn: Turn = agents["channel"](agents["sender"](batch.sender, training), training)
        meanings, weights = turn.reading
        encodings = agents["receiver"](batch.receiver.inputs, training)[batch.receiver.rows]
        logits = jnp.einsum("srl,rol->sro", meanings, encodings) / meanings.shape[-1] ** 0.5
        losses = jnp.sum(weights * optax.sigmoid_binary_cross_entropy(logits, IS_TARGET).mean(axis=-1), axis=0)
        return self.record(batch, turn, losses, jnp.einsum("sr,sro->ro", weights, logits) * (IS_TARGET - 0.5) > 0)
