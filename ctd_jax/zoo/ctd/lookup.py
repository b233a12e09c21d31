"""Plays fixed rounds by encoding each distinct observation once, and then looking the encodings up."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.functional import RoundSpec
from ctd_jax.functional.types import Encodings, Variables
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.games.batches import WorldData
from ctd_jax.games.sampling.augmentations import SPAN, distinct
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.settings.options import declares
from ctd_jax.training.binding import Modules
from ctd_jax.training.state import PAIRED, take
from ctd_jax.worlds import Observations
from ctd_jax.worlds.stimuli import Rows
from ctd_jax.zoo.ctd.blocks import play_block

TABLE_VALUES = 2**23  # A call plays so many rounds that a seed's encodings would fit this even if none came twice.
BLOCK_OBSERVATIONS = 1000  # Of the rounds that are played at once.


def allows_lookup(game: Game, agents: Modules) -> bool:
    """Tells whether the game and both agents declare this fast path, and the agents' encoders are of one kind."""
    sender, receiver = (agents[name] for name in PAIRED)
    declared = all(declares(part, "lookup_scoring") for part in (game, sender, receiver))
    return declared and sender.encoder == receiver.encoder


class Call(NamedTuple):
    """What one call of the program plays. Its arrays are padded to one size, and only the counted parts are used."""

    observations: Observations  # [batches, batch, ...]: the sender's distinct observations, then the receiver's.
    batches: np.ndarray  # The number of the sender's batches, and of both agents'.
    indices: tuple[np.ndarray, np.ndarray]  # [blocks, block, n] into the observations, for each agent.
    blocks: np.ndarray
    start: np.ndarray  # The number of its first round.


class Encoded(nn.Module):
    """Takes an encoder's place once the inputs are its encodings."""

    def __call__(self, encodings: Encodings, training: bool) -> Encodings:
        return encodings


@dataclass(frozen=True)
class LookupPlayer:
    """Gives what `BlockPlayer` does. A call encodes up to `batches` of `batch` observations, then plays `blocks`."""

    targets: int
    block: int
    blocks: int
    batch: int
    batches: int

    @classmethod
    def of(cls, spec: RoundSpec, input_values: int, latent: int) -> Self:
        """On a CPU, the activations of a batch should stay in its cache."""
        widths = spec.sender_targets + spec.sender_distractors, 1 + spec.receiver_distractors
        block = min(20, max(1, BLOCK_OBSERVATIONS // sum(widths)))
        blocks = max(1, min(2 * SPAN, TABLE_VALUES // (sum(widths) * latent)) // block)
        batch = min(max((100_000 if jax.default_backend() == "cpu" else 10**7) // input_values, 8), 1024)
        return cls(spec.sender_targets, block, blocks, batch, sum(-(-blocks * block * n // batch) for n in widths))

    @property
    def rounds_per_call(self) -> int:
        return self.blocks * self.block

    def bytes_needed(self, spec: RoundSpec, per_input: int, latent: int) -> int:
        """Estimates one seed's memory: the activations of a batch, and the table of encodings."""
        return self.batch * (per_input + 4 * self.batches * latent)

    def call(self, rounds: FixedRounds, start: int) -> Call:
        """Returns what one call plays, from the round `start` on."""
        sides = take((rounds.sender, rounds.receiver), np.s_[start : start + self.rounds_per_call])
        (sent, sender), (received, receiver) = map(distinct, sides)
        counts = np.cumsum([-(-len(side.objects) // self.batch) for side in (sent, received)], dtype=np.int32)
        first, blocks = counts[0] * self.batch, -(-len(sender) // self.block)
        observations = jax.tree.map(
            lambda x, y: _padded(np.concatenate([_padded(x, first), y]), self.batches, self.batch), sent, received
        )
        indices = _padded(sender, self.blocks, self.block), _padded(first + receiver, self.blocks, self.block)
        return Call(observations, counts, indices, np.array(blocks, np.int32), np.array(start, np.int32))

    def __call__(self, game: Game, agents: Modules, variables: Variables, data: WorldData, call: Call) -> Interaction:
        encoders = [{kind: variables[kind].get(name, {}).get("encoder", {}) for kind in variables} for name in PAIRED]
        readers = {**agents, **{name: agents[name].clone(encoder=Encoded()) for name in PAIRED}}

        def encode(number: Array) -> Encodings:
            """Both agents' encoders have one shape, so one piece of the program serves the two."""
            weights = jax.tree.map(functools.partial(jnp.where, number < call.batches[0]), *encoders)
            inputs = data.stimuli.observe(take(call.observations, number), False)
            return agents["sender"].encoder.apply(weights, inputs, False)

        def play(number: Array) -> Interaction:
            sender, receiver = (Observations(rows[number], rows[number], rows[number]) for rows in call.indices)
            block = sender, receiver, call.start + number * self.block
            return play_block(game, readers, variables, Rows(jax.lax.collapse(table, 0, 2)), self.targets, block)

        with jax.default_matmul_precision("highest"):
            table = _first_of(encode, call.batches[1], self.batches)
        return _first_of(play, call.blocks, self.blocks)


def _first_of(function: Callable[[Array], PyTree], count: Array | np.ndarray, room: int) -> PyTree:
    """Stacks the results for the numbers below `count`, with zeros up to `room`. Any count runs the same program."""
    traced = jax.jit(function, inline=True)
    blank = jax.tree.map(lambda x: jnp.zeros((room, *x.shape), x.dtype), jax.eval_shape(traced, np.int32(0)))

    def add(number: Array, stacked: PyTree) -> PyTree:
        return jax.tree.map(
            lambda rows, row: jax.lax.dynamic_update_index_in_dim(rows, row, number, 0), stacked, traced(number)
        )

    return jax.lax.fori_loop(np.int32(0), count, add, blank)


def _padded(rows: np.ndarray, *shape: int) -> np.ndarray:
    """Repeats the last row until the rows fill `shape`."""
    return np.take(rows, np.arange(np.prod(shape)).reshape(shape), axis=0, mode="clip")
