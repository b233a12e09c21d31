"""What every game provides: who sees what, and the task loss. A game holds both agents and their channel."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.agents import Sender
from ctd_jax.channels import Channel, Message
from ctd_jax.channels.part import RECEIVER, SENDER, Part
from ctd_jax.functional.rounds import Rounds, RoundSpec, View
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games.self_check import self_check
from ctd_jax.settings import AgentSettings, Json
from ctd_jax.worlds import Stimuli

MARKS = "marks"  # The Flax collection that holds `Game.marks` for each round.
Judge = TypeVar("Judge", bound=Callable[..., Any])


def by_encodings(judge: Judge) -> Judge:
    """Marks a `judge` that hands its inputs to the `Receiver` named `receiver`, and has no other use for them."""
    vars(judge)["by_encodings"] = True
    return judge


class Outcome(NamedTuple):
    """A played batch. The losses have one value per round, and `scores` is `[rounds, receiver's observations]`."""

    task_loss: Array
    channel_loss: Array
    scores: Array
    latents: Array
    message: Message


class Game(Part):
    """Base of all games. A subclass supplies `spec` and `judge`. What `judge` learns belongs to the receiver."""

    agents: AgentSettings
    channel: Channel
    labels_candidates: ClassVar[bool] = False  # Whether a positive score says that a candidate is a target.

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        """Returns who sees what, given the configured numbers of targets and distractors."""
        raise NotImplementedError

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        """Returns `[stops, rounds, observations]` scores and `[stops, rounds]` losses for the receiver's meanings."""
        raise NotImplementedError

    def marks(self, meanings: Array, inputs: Array, view: View) -> dict[str, Array]:
        """Returns by name any further `[stops, rounds]` verdicts, which the curves and the transcripts then have."""
        return {}

    @nn.nowrap
    def for_data(self, data: Mapping[str, Json]) -> Self:
        """Returns the game to play on a world of which config.json says this, or raises `UserError`."""
        return self

    @nn.nowrap
    def drawing(self, usual: Callable[..., PyTree], rounds: int, spec: RoundSpec) -> Callable[..., PyTree]:
        """Returns what draws a batch of so many training rounds from a key and a sampler."""
        return usual

    @nn.compact
    def __call__(self, stimuli: Stimuli, rounds: Rounds, length: int, blend: Array, training: bool) -> Outcome:
        """Plays a batch of rounds with messages of at most `length` words."""
        seen = stimuli.observe(rounds.sender.observations, training)
        distractors = rounds.sender.distractors if self.round_spec(1, 1).sender_distractors else None
        sender, checks = Sender(self.agents, name="sender"), training and self._checks_itself()
        shown = seen, rounds.sender.targets, distractors, self.learns(SENDER, training) and self.channel.trains_sender
        latents, encodings = sender.with_encodings(*shown) if checks else (sender(*shown), None)
        message = self.channel.send(latents, length, blend, training)
        meanings, weights = self.channel.read(self.channel.transmit(message))
        candidates = stimuli.observe(rounds.receiver.observations, training)
        scores, losses = self.judge(meanings, candidates, rounds.receiver, self.learns(RECEIVER, training))
        task_loss = jnp.sum(weights * losses, axis=0)
        channel_loss = self.channel.loss(message, task_loss, training)
        for name, verdicts in self.marks(meanings, candidates, rounds.receiver).items():
            self.log(name, share := jnp.sum(weights * verdicts, axis=0))
            if not self.is_initializing():
                self.sow(MARKS, name, share, reduce_fn=lambda _, latest: latest)
        if encodings is not None:
            channel_loss += self_check(self.agents, meanings, weights, encodings, rounds.sender)
        return Outcome(task_loss, channel_loss, jnp.sum(weights[..., None] * scores, axis=0), latents, message)

    @nn.compact
    def speak(self, inputs: Array, is_target: Array, length: int) -> Message:
        """The sender's half of one scored round. What is no target is a distractor."""
        distractors = ~is_target[None] if self.round_spec(1, 1).sender_distractors else None
        latents = Sender(self.agents, name="sender")(inputs, is_target[None], distractors, False)
        return self.channel.send(latents, length, jnp.ones(()), False)

    @nn.compact
    def speak_of_each(self, inputs: Array, length: int) -> tuple[Array, Array, Array]:
        """Returns the words, their mask and the latent for each input as the only target, with no distractor."""
        targets = jnp.eye(len(inputs), dtype=bool)
        distractors = jnp.zeros_like(targets) if self.round_spec(1, 1).sender_distractors else None
        latents = Sender(self.agents, name="sender")(inputs, targets, distractors, False)
        message = self.channel.send(latents, length, jnp.ones(()), False)
        return message.words, message.mask, latents

    @nn.compact
    def listen(self, words: Array, ended: bool, candidates: Array) -> Array:
        """The receiver's half: a score for each candidate."""
        meanings, weights = self.channel.read(self.channel.spell(words[None], ended))
        everyone: Any = jnp.ones((1, len(candidates)), bool)
        scores = self.judge(meanings, candidates, View(everyone, everyone, everyone), False)[0]
        return jnp.sum(weights[..., None] * scores, axis=0)[0]

    def imitation_loss(self, latents: Array, message: Message) -> Array:
        """Returns for each round how far the sender is from saying another's `message`."""
        return self.channel.imitation_loss(latents, message)

    def revise(self, latents: Array, message: Message, progress: Array) -> None:
        """Changes variables after an optimiser step."""
        self.channel.revise(latents, message, progress)

    @nn.nowrap
    def apply_exactly(self, *arguments: PyTree, **options: PyTree) -> PyTree:
        """Is `apply` for scoring. An accelerator's default products are so coarse that they reorder near words."""
        with jax.default_matmul_precision("highest"):
            return self.apply(*arguments, **options)

    @nn.nowrap
    def _checks_itself(self) -> bool:
        """A sender that sees a single target has no pool to check its message against."""
        return self.agents.self_check > 0 and not self.round_spec(1, 1).same_target

    @nn.nowrap
    def learns(self, agent: str, training: bool) -> bool:
        """Tells whether an agent runs as in training. A frozen one uses its running statistics."""
        return training and agent not in self.agents.frozen

    @nn.nowrap
    def sees_only_encodings(self) -> bool:
        """Tells whether scoring may encode each observation once. A subclass's own `judge` does not inherit the mark."""
        return type(self).__call__ is Game.__call__ and hasattr(type(self).judge, "by_encodings")

    @nn.nowrap
    def owner_of(self, path: tuple[str, ...]) -> str:
        """Returns who owns the variable at `path` within a collection: `sender`, `receiver` or `codebook`."""
        if path[0] == "channel":
            return self.channel.owner_of(path[1])
        return SENDER if path[0].startswith(SENDER) else RECEIVER
