"""Plays the protocol's fixed rounds with discrete words and running statistics."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.functional.rounds import Rounds, private_view
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.games.base import MARKS
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.placement import Placement
from ctd_jax.training.played import Played, noise_of
from ctd_jax.training.state import take
from ctd_jax.training.step import Hyperparameters
from ctd_jax.worlds import Observations, Stimuli

ROUNDS_PER_CALL = 100
BLOCK_VALUES = 150_000

SeedsRounds = FixedRounds | list[FixedRounds]  # Those that all seeds play, or equally many for each seed.


def play_block(
    game: Game,
    length: int,
    targets: int,
    variables: PyTree,
    stimuli: Stimuli,
    sender: Observations,
    receiver: Observations,
    number: Array | int = 0,
) -> Played:
    """Plays one seed on a few fixed rounds, in which the sender sees `targets` targets. `number` picks their noise."""
    count = len(sender.objects)

    def interleaved(observations: Observations) -> Observations:
        return jax.tree.map(lambda part: jnp.concatenate(part.swapaxes(0, 1)), observations)

    rounds = Rounds(private_view(interleaved(sender), count, targets), private_view(interleaved(receiver), count, 1))
    outcome, sown = game.apply_exactly(
        variables, stimuli, rounds, length, jnp.ones(()), False, rngs=noise_of(number), mutable=[MARKS]
    )
    scores = jnp.diagonal(outcome.scores.reshape(count, -1, count), axis1=0, axis2=2).T
    return Played(
        outcome.message.words, outcome.message.mask, scores, outcome.task_loss, outcome.channel_loss, sown.get(MARKS)
    )


class RoundsProgram:
    """Compiles `play(a seed's variables and hyperparameters, (stimuli, rounds))` over the seeds."""

    def __init__(self, play: Callable[[PyTree, tuple[Stimuli, PyTree]], Played], placement: Placement) -> None:
        self._placement = placement
        self._together = placement.over_seeds(play)
        self._apart = placement.over_seeds(lambda seed, stimuli: play(seed[0], (stimuli, seed[1])))

    def __call__(self, agents: PyTree, stimuli: Stimuli, rounds: PyTree) -> Played:
        """All seeds play the same `rounds`, unless that is a list with each seed's."""
        if isinstance(rounds, list):
            return self._apart((agents, self._placement.scatter(stacked(rounds))), stimuli)
        return self._together(agents, (stimuli, rounds))


class Evaluator:
    """Plays any number of fixed rounds through one compiled program, in blocks of `block` rounds."""

    def __init__(self, game: Game, length: int, targets: int, block: int, placement: Placement) -> None:
        def play_blocks(agents: tuple[PyTree, Hyperparameters], shown: tuple[Stimuli, PyTree]) -> Played:
            (variables, hyperparameters), (stimuli, blocks) = agents, shown
            play = functools.partial(play_block, hyperparameters.of(game), length, targets, variables, stimuli)
            return jax.lax.map(lambda sides: play(*sides), blocks)

        self._program = RoundsProgram(play_blocks, placement)
        self._layout = np.arange(ROUNDS_PER_CALL).reshape(-1, block)
        self._placement = placement

    def prepare(self, rounds: SeedsRounds) -> Callable[[tuple[PyTree, Hyperparameters], Stimuli], Played]:
        """Returns what plays these rounds with any variables."""
        return functools.partial(self.play, rounds=rounds)

    def play(self, agents: tuple[PyTree, Hyperparameters], stimuli: Stimuli, rounds: SeedsRounds) -> Played:
        """The seeds' variables and hyperparameters, and `stimuli`, are on the devices; the result is on the host."""
        count = count_rounds(rounds)
        calls = [
            self._program(agents, stimuli, part_of(rounds, self._blocks, start))
            for start in range(0, count, ROUNDS_PER_CALL)
        ]
        return joined(self._placement.gather(calls), count)

    def _blocks(self, rounds: FixedRounds, start: int) -> tuple[Observations, Observations, np.ndarray]:
        chosen = np.minimum(start + self._layout, len(rounds.phrases) - 1)
        return take(rounds.sender, chosen), take(rounds.receiver, chosen), chosen[:, 0].astype(np.int32)


def count_rounds(rounds: SeedsRounds) -> int:
    return len((rounds[0] if isinstance(rounds, list) else rounds).phrases)


def part_of(rounds: SeedsRounds, cut: Callable[[FixedRounds, int], PyTree], start: int) -> PyTree:
    """Returns what `cut` takes of the rounds from `start` on, or a list of what it takes of each seed's."""
    return [cut(one, start) for one in rounds] if isinstance(rounds, list) else cut(rounds, start)


def joined(calls: Sequence[Played], count: int) -> Played:
    """Turns the `[seeds, blocks, block, ...]` of each call into the first `count` rounds, as `[seeds, rounds, ...]`."""

    def join(*parts: np.ndarray) -> np.ndarray:
        blocks = np.concatenate(parts, axis=1)
        return blocks.reshape(len(blocks), blocks.shape[1] * blocks.shape[2], *blocks.shape[3:])[:, :count]

    return jax.tree.map(join, *calls)


def stacked(trees: Sequence[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def block_size(values_per_round: int) -> int:
    """Returns how many rounds to play at once so that their activations stay in a CPU's cache."""
    budget = BLOCK_VALUES if jax.default_backend() == "cpu" else 100 * BLOCK_VALUES
    return max(size for size in (1, 2, 4, 5, 10, 20) if size == 1 or size * values_per_round <= budget)
