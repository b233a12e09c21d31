"""The reasoning game, and the two first stages that lead to it."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels import Message
from ctd_jax.functional import masked_mean, referential_loss, unit
from ctd_jax.functional.rounds import RoundSpec
from ctd_jax.games import Game, Outcome
from ctd_jax.settings import RavenSettings
from ctd_jax.zoo.rule_raven.agents import RowEncoder
from ctd_jax.zoo.rule_raven.problems import CANDIDATES
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, PRETRAINING


class Batch(NamedTuple):
    """Problems as the games take them. A row is, for each attribute, an index into a table of distinct triples."""

    numbers: Any  # [problems], unique across a stage's sets.
    rules: Any  # [problems, attributes]
    context: Any  # [problems, 2, attributes], the sender's rows.
    completed: Any  # [problems, 8, attributes], the last row under each candidate, the answer's first.


class Reasoning(Game):
    """The sender sees two rows. The receiver scores the third as each candidate would complete it."""

    raven: RavenSettings

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        return RoundSpec(2, 0, 1, CANDIDATES - 1)

    @nn.compact
    def __call__(self, stimuli: Any, rounds: Any, length: int, blend: Array, training: bool) -> Outcome:
        latents, message = self._say(stimuli, rounds, length, blend, training)
        meanings, weights = self.channel.read(self.channel.transmit(message))
        encodings = self._agent("receiver")(stimuli, rounds.completed, self.learns("receiver", training))
        meanings = meanings.reshape(len(meanings), len(encodings), -1, meanings.shape[-1])  # A round's messages.
        scores = self._match("srmd,rcd->srmc", meanings, encodings).reshape(*weights.shape, -1)
        task_loss = -jnp.sum(weights * nn.log_softmax(scores)[..., 0], axis=0)
        channel_loss = self.channel.loss(message, task_loss, training)
        return Outcome(task_loss, channel_loss, jnp.sum(weights[..., None] * scores, axis=0), latents, message)

    @nn.compact
    def speak(self, inputs: Array, is_target: Array, length: int) -> Message:
        latents = self._agent("sender")(*_indexed(inputs), False).mean(axis=0, keepdims=True)
        return self.channel.send(latents, length, jnp.ones(()), False)

    @nn.compact
    def listen(self, words: Array, ended: bool, candidates: Array) -> Array:
        meanings, weights = self.channel.read(self.channel.spell(words[None], ended))
        encodings = self._agent("receiver")(*_indexed(candidates), False)
        return weights[:, 0] @ self._match("sd,cd->sc", meanings[:, 0], encodings)

    @nn.nowrap
    def _say(self, triples: Array, rounds: Batch, length: int, blend: Array, training: bool) -> tuple[Array, Message]:
        latents = self._agent("sender")(triples, rounds.context, self.learns("sender", training)).mean(axis=1)
        return latents, self.channel.send(latents, length, blend, training)

    @nn.nowrap
    def _agent(self, name: str) -> RowEncoder:
        latent = self.channel.latent if self.channel.has_codebook else None
        return RowEncoder(self.raven, self.raven.tanh and name == "receiver", latent, name=name)

    @nn.nowrap
    def _match(self, pattern: str, meanings: Array, encodings: Array) -> Array:
        if self.channel.has_codebook:
            meanings, encodings = self.agents.logit_scale * unit(meanings), unit(encodings)
        return jnp.einsum(pattern, meanings, encodings)


class Pretraining(Reasoning):
    """The sender alone learns to name attribute i's rule at place i. Each place is scored as a round of its own."""

    @nn.compact
    def __call__(self, stimuli: Any, rounds: Any, length: int, blend: Array, training: bool) -> Outcome:
        channel: Any = self.channel
        latents = self._agent("sender")(stimuli, rounds.context, self.learns("sender", training)).mean(axis=1)
        logits = channel.logits(latents, len(ATTRIBUTES), training and self.raven.sampled_feedback)
        order = (rounds.rules[..., None] - PRETRAINING.start + jnp.arange(channel.token_size)) % channel.token_size
        scores = jnp.take_along_axis(nn.log_softmax(logits), order, axis=-1).reshape(-1, channel.token_size)
        message = channel.heard(logits.argmax(axis=-1))
        return Outcome(-scores[:, 0], jnp.zeros(len(scores)), scores, latents, message)


class Decomposing(Reasoning):
    """CtD's DECOMPOSE, with a round for each concept: its rows share one attribute's rule and differ in the others.

    Half of a batch's problems lend their rows to the sender, and half to the receiver.
    """

    concepts: tuple[tuple[int, int], ...]  # Attribute and rule.
    targets: int

    @nn.compact
    def __call__(self, stimuli: Any, rounds: Any, length: int, blend: Array, training: bool) -> Outcome:
        attributes, rules = np.array(self.concepts).T
        halves = [len(rounds.rules) // 2]
        shown, offered = jnp.split(rounds.context[:, 0], halves)
        targets, fitting = jnp.split((rounds.rules[:, attributes] == rules).T, halves, axis=1)
        targets &= targets.cumsum(axis=1) <= self.targets
        latents = masked_mean(targets, self._agent("sender")(stimuli, shown, self.learns("sender", training)))
        message = self.channel.send(latents, length, blend, training)
        meanings = self.channel.read(self.channel.transmit(message)).meanings[0]
        scores = self._match(
            "rd,cd->rc", meanings, self._agent("receiver")(stimuli, offered, self.learns("receiver", training))
        )
        task_loss = referential_loss(scores, fitting, ~fitting)
        lineup = jnp.hstack([jax.lax.top_k(1 * fitting, 1)[1], jax.lax.top_k(1 * ~fitting, CANDIDATES - 1)[1]])
        return Outcome(task_loss, message.penalty, jnp.take_along_axis(scores, lineup, axis=1), latents, message)


def _indexed(rows: Array) -> tuple[Array, Array]:
    """Returns `[n, 3 panels, attributes]` rows as triples and indices into them."""
    triples = rows.swapaxes(1, 2).reshape(-1, 3)
    return triples, jnp.arange(len(triples)).reshape(len(rows), -1)
