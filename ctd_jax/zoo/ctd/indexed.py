"""Plays fixed rounds by encoding each distinct observation once, and then looking the encodings up."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.agents.encoders import make_encoder
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.games.sampling.augmentations import SPAN, distinct
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.placement import Placement
from ctd_jax.training.played import Played
from ctd_jax.training.state import take
from ctd_jax.training.step import Hyperparameters
from ctd_jax.worlds import Observations, Stimuli
from ctd_jax.worlds.stimuli import Rows
from ctd_jax.zoo.ctd.evaluation import RoundsProgram, SeedsRounds, count_rounds, joined, part_of, play_block

TABLE_VALUES = 2**23  # A call plays so many rounds that a seed's encodings would fit this even if none came twice.
BLOCK_OBSERVATIONS = 1000  # Of the rounds that are played at once.
AGENTS = ("sender", "receiver")


class Call(NamedTuple):
    """What one call of the program plays. Its arrays are padded to one size, and only the counted parts are used."""

    observations: Observations  # [batches, batch, ...]: the sender's distinct observations, then the receiver's.
    batches: np.ndarray  # The number of the sender's batches, and of both agents'.
    indices: tuple[np.ndarray, np.ndarray]  # [blocks, block, n] into the observations, for each agent.
    blocks: np.ndarray
    start: np.ndarray  # The number of its first round.


class IndexedEvaluator:
    """Gives what `Evaluator` does, for a game that `sees_only_encodings`. It encodes `batch` observations at a time."""

    def __init__(
        self, game: Game, length: int, targets: int, widths: tuple[int, int], batch: int, placement: Placement
    ) -> None:
        """`widths` are the observations that each agent has in a round."""
        self._game, self._length, self._targets, self._placement = game, length, targets, placement
        self._block = min(20, max(1, BLOCK_OBSERVATIONS // sum(widths)))
        self._blocks = max(1, min(2 * SPAN, TABLE_VALUES // (sum(widths) * game.agents.latent)) // self._block)
        self._batch = batch
        self._batches = sum(-(-self._blocks * self._block * width // batch) for width in widths)
        self._program = RoundsProgram(self._play, placement)

    def prepare(self, rounds: SeedsRounds) -> Callable[[tuple[PyTree, Hyperparameters], Stimuli], Played]:
        """Returns what plays these rounds with any variables."""
        step, count = self._blocks * self._block, count_rounds(rounds)
        calls = [part_of(rounds, self._call, start) for start in range(0, count, step)]

        def play(agents: tuple[PyTree, Hyperparameters], stimuli: Stimuli) -> Played:
            played = [self._placement.gather(self._program(agents, stimuli, call)) for call in calls]
            return joined(played, count)

        return play

    def _call(self, rounds: FixedRounds, start: int) -> Call:
        sides = take((rounds.sender, rounds.receiver), np.s_[start : start + self._blocks * self._block])
        (sent, sender), (received, receiver) = map(distinct, sides)
        counts = np.cumsum([-(-len(own.objects) // self._batch) for own in (sent, received)], dtype=np.int32)
        first, count = counts[0] * self._batch, len(sender)
        observations = jax.tree.map(
            lambda one, other: _padded(np.concatenate([_padded(one, first), other]), self._batches, self._batch),
            sent,
            received,
        )
        indices = _padded(sender, self._blocks, self._block), _padded(first + receiver, self._blocks, self._block)
        return Call(
            observations, counts, indices, np.array(-(-count // self._block), np.int32), np.array(start, np.int32)
        )

    def _play(self, own: tuple[PyTree, Hyperparameters], shared: tuple[Stimuli, Call]) -> Played:
        (variables, hyperparameters), (stimuli, call) = own, shared
        encoder = make_encoder(self._game.agents)
        encoders = [{kind: variables[kind].get(agent, {}).get("encoder", {}) for kind in variables} for agent in AGENTS]

        def encode(number: Array) -> Array:
            """Both agents' encoders have one shape, so one piece of the program serves the two."""
            weights = jax.tree.map(functools.partial(jnp.where, number < call.batches[0]), *encoders)
            seen = stimuli.observe(jax.tree.map(lambda part: part[number], call.observations), False)
            return encoder.apply(weights, seen, False)  # type: ignore[return-value]

        def play(number: Array) -> Played:
            sender, receiver = (Observations(own[number], own[number], own[number]) for own in call.indices)
            encodings, first = Rows(jax.lax.collapse(table, 0, 2)), call.start + number * self._block
            return play_block(game, self._length, self._targets, variables, encodings, sender, receiver, first)

        game = hyperparameters.of(self._game).clone(agents=dataclasses.replace(self._game.agents, encoded=True))
        with jax.default_matmul_precision("highest"):
            table = _first_of(encode, call.batches[1], self._batches)
        return _first_of(play, call.blocks, self._blocks)


def batch_size(input_values: int) -> int:
    """Returns how many observations to encode at once. On a CPU their activations should stay in its cache."""
    budget = 100_000 if jax.default_backend() == "cpu" else 10**7
    return min(max(budget // input_values, 8), 1024)


def _first_of(function: Callable[[Array], PyTree], count: Array | np.ndarray, room: int) -> PyTree:
    """Stacks the results for the numbers below `count`, with zeros up to `room`. Any count runs the same program."""
    traced = jax.jit(function, inline=True)
    blank = jax.tree.map(lambda one: jnp.zeros((room, *one.shape), one.dtype), jax.eval_shape(traced, np.int32(0)))

    def add(number: Array, stacked: PyTree) -> PyTree:
        return jax.tree.map(
            lambda rows, row: jax.lax.dynamic_update_index_in_dim(rows, row, number, 0), stacked, traced(number)
        )

    return jax.lax.fori_loop(np.int32(0), count, add, blank)


def _padded(rows: np.ndarray, *shape: int) -> np.ndarray:
    """Repeats the last row until the rows fill `shape`."""
    return np.take(rows, np.arange(np.prod(shape)).reshape(shape), axis=0, mode="clip")
