"""Plays the protocol's fixed rounds with discrete words and running statistics."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ctd_jax.games import Game
from ctd_jax.games.protocol import FixedRounds
from ctd_jax.games.rounds import Rounds, private_view
from ctd_jax.training.placement import Placement
from ctd_jax.worlds import Sightings, Stimuli


class Played(NamedTuple):
    """What happened in each round, as `[seeds, rounds, ...]`. The first of a round's `scores` is its target's."""

    words: Any
    mask: Any
    scores: Any
    task_loss: Any
    channel_loss: Any

    @property
    def correct(self) -> np.ndarray:
        """A tie counts as wrong."""
        return self.scores[..., 0] > self.scores[..., 1:].max(axis=-1)


def play_block(
    game: Game, length: int, targets: int, variables: Any, block: tuple[Stimuli, Sightings, Sightings]
) -> Played:
    """Plays one seed on a few fixed rounds, in which the sender sees `targets` targets."""
    stimuli, sender, receiver = block
    count = len(sender.objects)

    def interleaved(sightings: Sightings) -> Sightings:
        return jax.tree.map(lambda part: jnp.concatenate(part.swapaxes(0, 1)), sightings)

    rounds = Rounds(private_view(interleaved(sender), count, targets), private_view(interleaved(receiver), count, 1))
    outcome: Any = game.apply(variables, stimuli, rounds, length, jnp.ones(()), False)
    scores = jnp.diagonal(outcome.scores.reshape(count, -1, count), axis1=0, axis2=2).T
    return Played(outcome.message.words, outcome.message.mask, scores, outcome.task_loss, outcome.channel_loss)


class Examiner:
    """Plays any number of fixed rounds through one compiled program, `block` rounds at a time."""

    def __init__(self, game: Game, length: int, targets: int, block: int, placement: Placement) -> None:
        self._program = placement.over_seeds(functools.partial(play_block, game, length, targets))
        self._block = block
        self._placement = placement

    def play(self, variables: Any, stimuli: Stimuli, rounds: FixedRounds) -> Played:
        """`variables` and `stimuli` are on the devices; the result is on the host."""
        count = len(rounds.phrases)
        blocks = []
        for start in range(0, count, self._block):
            chosen = np.minimum(np.arange(start, start + self._block), count - 1)
            sender, receiver = (Sightings(*(part[chosen] for part in side)) for side in rounds[1:])
            blocks.append(self._placement.gather(self._program(variables, (stimuli, sender, receiver))))
        return Played(*(np.concatenate(parts, axis=1)[:, :count] for parts in zip(*blocks, strict=True)))
