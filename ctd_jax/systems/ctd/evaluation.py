"""Plays the protocol's fixed rounds with discrete words and running statistics."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.engine.placement import Placement
from ctd_jax.engine.played import Played, noise_of
from ctd_jax.engine.step import Hyperparameters
from ctd_jax.functional.rounds import Rounds, private_view
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.games.base import MARKS
from ctd_jax.games.protocol import FixedRounds
from ctd_jax.worlds import Sightings, Stimuli

ROUNDS_PER_CALL = 100
BLOCK_VALUES = 150_000


def play_block(
    game: Game,
    length: int,
    targets: int,
    variables: PyTree,
    stimuli: Stimuli,
    sender: Sightings,
    receiver: Sightings,
    number: Array | int = 0,
) -> Played:
    """Plays one seed on a few fixed rounds, in which the sender sees `targets` targets. `number` picks their noise."""
    count = len(sender.objects)

    def interleaved(sightings: Sightings) -> Sightings:
        return jax.tree.map(lambda part: jnp.concatenate(part.swapaxes(0, 1)), sightings)

    rounds = Rounds(private_view(interleaved(sender), count, targets), private_view(interleaved(receiver), count, 1))
    outcome, sown = game.apply_exactly(
        variables, stimuli, rounds, length, jnp.ones(()), False, rngs=noise_of(number), mutable=[MARKS]
    )
    scores = jnp.diagonal(outcome.scores.reshape(count, -1, count), axis1=0, axis2=2).T
    return Played(
        outcome.message.words, outcome.message.mask, scores, outcome.task_loss, outcome.channel_loss, sown.get(MARKS)
    )


class Evaluator:
    """Plays any number of fixed rounds through one compiled program, in blocks of `block` rounds."""

    def __init__(self, game: Game, length: int, targets: int, block: int, placement: Placement) -> None:
        def play_blocks(
            own: tuple[PyTree, Hyperparameters], shared: tuple[Stimuli, Sightings, Sightings, Array]
        ) -> Played:
            variables, hyperparameters = own
            play = functools.partial(play_block, hyperparameters.of(game), length, targets, variables, shared[0])
            return jax.lax.map(lambda sides: play(*sides), shared[1:])

        self._program = placement.over_seeds(play_blocks)
        self._layout = np.arange(ROUNDS_PER_CALL).reshape(-1, block)
        self._placement = placement

    def prepare(self, rounds: FixedRounds) -> Callable[[tuple[PyTree, Hyperparameters], Stimuli], Played]:
        """Returns what plays these rounds with any variables."""
        return functools.partial(self.play, rounds=rounds)

    def play(self, own: tuple[PyTree, Hyperparameters], stimuli: Stimuli, rounds: FixedRounds) -> Played:
        """The seeds' variables and hyperparameters, and `stimuli`, are on the devices; the result is on the host."""
        count = len(rounds.phrases)
        calls = []
        for start in range(0, count, ROUNDS_PER_CALL):
            chosen = np.minimum(start + self._layout, count - 1)
            sender, receiver = (Sightings(*(part[chosen] for part in side)) for side in rounds[1:])
            calls.append(self._program(own, (stimuli, sender, receiver, chosen[:, 0].astype(np.int32))))

        def joined(*parts: np.ndarray) -> np.ndarray:
            blocks = np.concatenate(parts, axis=1)
            return blocks.reshape(len(blocks), -1, *blocks.shape[3:])[:, :count]

        return jax.tree.map(joined, *self._placement.gather(calls))


def block_size(values_per_round: int) -> int:
    """Returns how many rounds to play at once so that their activations stay in a CPU's cache."""
    budget = BLOCK_VALUES if jax.default_backend() == "cpu" else 100 * BLOCK_VALUES
    return max(size for size in (1, 2, 4, 5, 10, 20) if size == 1 or size * values_per_round <= budget)
