"""The one record of play, which training logs, validation, transcripts and loaded agents all read."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp

from ctd_jax.channels import Message, Turn
from ctd_jax.functional.types import Latents

# Within a step these are JAX arrays that begin with the rounds. On the host they are NumPy's, with the seeds before.
Rounds = Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Interaction:
    """What happened in a batch of rounds. A game fills in the fields that it has.

    Attributes:
        turns: every message, in the order in which it was sent.
        scores: `[rounds, candidates]`, with the target first.
        correct: `[rounds]`, whether each round was won. By default the target must score above all other candidates.
        phrases: `[rounds, attributes]` integers that say what each round is about. Only language scores read them.
        values: the game's own `[rounds]` values by name. They reach the curves, the transcripts and the results.
        channel_loss: `[rounds]`, any loss beside the task's. The channels' own losses are added to it after `play`.
        task_loss: `[rounds]`, the loss that `play` returned. The training code fills it in.
        columns: further `[rounds, ...]` arrays by name, which reach only the transcripts.
    """

    turns: Sequence[Turn] = ()
    scores: Rounds = None
    correct: Rounds = None
    phrases: Rounds = None
    values: Mapping[str, Rounds] = dataclasses.field(default_factory=dict)
    channel_loss: Rounds = None
    task_loss: Rounds = None
    columns: Mapping[str, Rounds] = dataclasses.field(default_factory=dict)

    @property
    def message(self) -> Message:
        """The first turn's message."""
        return self.turns[0].message

    @property
    def latents(self) -> Latents:
        """The first turn's latents."""
        return self.turns[0].latents

    def replace(self, **fields: object) -> Self:
        """Returns a copy with other values in some fields."""
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def for_host(self) -> Self:
        """Returns what scoring needs, without the vectors, which are large."""
        correct = wins(self.scores) if self.correct is None and self.scores is not None else self.correct
        return self.replace(turns=tuple(map(_words_only, self.turns)), correct=correct)


def wins(scores: Rounds) -> Rounds:
    """Tells whether the first candidate scores above all others. A tie counts as wrong."""
    return scores[..., 0] > scores[..., 1:].max(axis=-1)


def _words_only(turn: Turn) -> Turn:
    """A speaker that has diverged may say anything, so its words are set to 0."""
    words = jnp.where(jnp.isfinite(turn.latents).all(), turn.message.words, 0)
    nothing: Any = None
    return Turn(Message(words, nothing, turn.message.mask, nothing), nothing, nothing, turn.speaker, turn.channel)
