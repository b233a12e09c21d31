"""The game: two questions, two answers and a guess of two values."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ctd_jax import Game, Interaction, reads
from ctd_jax.channels import Channel, Message, Turn
from ctd_jax.functional.types import Key, Losses
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.zoo.kottur.agents import State
from ctd_jax.zoo.kottur.world import CONCEPTS, TASKS

REWARD, PENALTY = 1.0, -10.0
WRONG_SHARE = 0.8  # Of a training batch, the episodes that the agents now get wrong.


def choose(logits: Array, key: Key | None) -> tuple[Array, Array]:
    """Samples from the last axis, or without a key takes the likeliest. Also returns the choice's log-probability."""
    log_probs, choices = jax.nn.log_softmax(logits), logits.argmax(axis=-1)
    if key is not None:  # One draw for each choice is much less work than one for each word.
        bounds = jnp.exp(log_probs) @ np.triu(np.ones((logits.shape[-1],) * 2, "f"))
        choices = jnp.sum(bounds[..., :-1] < jax.random.uniform(key, (*choices.shape, 1)) * bounds[..., -1:], axis=-1)
    return choices, jnp.sum(log_probs * jax.nn.one_hot(choices, logits.shape[-1]), axis=-1)


@reads()
class OneWord(Channel):
    """Takes an agent's logits, and sends one word. The game rewards the choice by its `log_prob`."""

    def send(self, latents: Array, length: int, blend: Array, training: bool) -> Message:
        words, log_probs = choose(latents, self.make_rng("channel") if training else None)
        return self.spell(words[:, None], ended=False)._replace(log_prob=log_probs if training else None)

    def spell(self, words: Array, ended: bool) -> Message:
        return Message(words, jax.nn.one_hot(words, self.num_words), jnp.ones(words.shape, bool), jnp.zeros(len(words)))


@dataclass(frozen=True)
class TaskAndTalk(Game):
    """The `receiver` asks over the channel `question`, and the `sender` replies over the channel `answer`.

    A batch is rows of `world.episodes`. Under REINFORCE the task loss is minus the reward. Over codebooks it is the
    cross-entropy of the guesses, whose gradient passes through the words.

    Attributes:
        memory: whether the answerer remembers the first exchange in the second.
        rounds: the episodes in a training step.
    """

    memory: bool
    rounds: int

    concept_names = CONCEPTS
    compilation = "unsplit"

    def epoch_batch(self, key: Key, step: Array, data: Array) -> Array:
        """A training step gets every episode, and `play` draws from them."""
        return data

    def play(self, agents: BoundAgents, batch: Array, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        draw_key, guess_key = jax.random.split(key)
        episodes, seen = self.draw(agents, batch, draw_key) if training else (batch, _as_they_are(batch))
        turns, logits = self.converse(agents, episodes[:, -1], seen, training)
        has_codebook, values = agents["sender"].has_codebook, wanted(episodes)
        guesses, log_probs = choose(logits, guess_key if training and not has_codebook else None)
        columns = {"object": episodes[:, :-1], "task": jnp.asarray(TASKS)[episodes[:, -1]], "guess": guesses}
        record = Interaction(turns, correct=(guesses == values).all(axis=1), phrases=values, columns=columns)
        if has_codebook:
            return optax.softmax_cross_entropy_with_integer_labels(logits, values).mean(axis=1), record
        losses = -jnp.where(record.correct, REWARD, PENALTY)
        if not training:
            return losses, record
        choices = sum((jnp.asarray(turn.message.log_prob) for turn in turns), log_probs.sum(axis=1))
        return losses, record.replace(channel_loss=choices * losses)

    def draw(self, agents: BoundAgents, episodes: Array, key: Key) -> tuple[Array, Array]:
        """Returns a training batch, and `[2, rounds, 12]` inputs for the answerer's two turns."""
        chances = jnp.ones(len(episodes))
        if not agents["sender"].has_codebook:
            _, logits = self.converse(agents, episodes[:, -1], _as_they_are(episodes), False)
            wrong = (logits.argmax(axis=-1) != wanted(episodes)).any(axis=1)
            chances = WRONG_SHARE * wrong / wrong.sum().clip(1) + (1 - WRONG_SHARE) / len(episodes)
        drawn = jax.random.choice(key, episodes, (self.rounds,), p=chances / chances.sum())
        return drawn, _as_they_are(drawn)

    def converse(self, agents: BoundAgents, tasks: Array, seen: Array, training: bool) -> tuple[list[Turn], Array]:
        """Returns the four turns, and the `[rounds, 2, 12]` logits of the guess."""
        questioner, answerer, turns = agents["receiver"], agents["sender"], []
        asking, answering = questioner.begin(tasks), State.blank(len(tasks))
        for sight in map(answerer.see, seen):
            question = agents["question"](questioner.speak(asking), training)
            heard = answerer.hear(answering, question, sight)
            answer = agents["answer"](answerer.speak(heard), training)
            asking = questioner.hear(questioner.hear(asking, question, own=True), answer)
            answering = answerer.hear(heard, answer, sight, own=True) if self.memory else answering
            turns += [question, answer]
        return turns, questioner.guess(asking, tasks)


@dataclass(frozen=True)
class Decomposing(TaskAndTalk):
    """Trains each exchange as a game about one concept. This stage is ours; it is scored on the usual game.

    For each answer, the answerer sees the mean of a few new training objects, which need share only the value that is
    wanted.

    Attributes:
        targets: their number is drawn from 1 to this.
    """

    targets: int

    def draw(self, agents: BoundAgents, episodes: Array, key: Key) -> tuple[Array, Array]:
        row_key, target_key, count_key = jax.random.split(key, 3)
        drawn, objects = jax.random.choice(row_key, episodes, (self.rounds,)), _one_hot(episodes[:: len(TASKS)])
        holders = jnp.argsort(-objects.T, axis=1)  # For each concept, the objects that have it come first.
        concepts, sizes = wanted(drawn).T[..., None], objects.sum(axis=0).astype(int)
        places = jax.random.randint(target_key, (2, self.rounds, self.targets), 0, sizes[concepts])
        counts = jax.random.randint(count_key, concepts.shape, 1, self.targets + 1)
        weights = (jnp.arange(self.targets) < counts) / counts
        return drawn, jnp.sum(weights[..., None] * objects[holders[concepts, places]], axis=2)


def wanted(episodes: Array) -> Array:
    """Returns the `[rounds, 2]` concepts that the questioner must name."""
    return jnp.take_along_axis(episodes, jnp.asarray(TASKS)[episodes[:, -1]], axis=1)


def _one_hot(episodes: Array) -> Array:
    return jax.nn.one_hot(episodes[:, :-1], len(CONCEPTS)).sum(axis=1)


def _as_they_are(episodes: Array) -> Array:
    return jnp.stack([_one_hot(episodes)] * 2)
