"""Plays fixed rounds a few at a time, so that their activations stay in a CPU's cache. It works with any agents."""

import functools
from dataclasses import dataclass
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.errors import UserError
from ctd_jax.functional import Rounds, RoundSpec
from ctd_jax.functional.rounds import private_view
from ctd_jax.functional.types import Variables
from ctd_jax.games import Game, Interaction
from ctd_jax.games.batches import WorldData, show
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.binding import Modules, evaluate
from ctd_jax.training.evaluation import block_key
from ctd_jax.training.state import take
from ctd_jax.worlds import Observations, Stimuli

BLOCK_VALUES = 150_000
Block = tuple[Observations, Observations, Array | np.ndarray]  # Each agent's `[rounds, n]`, and the first's number.


@dataclass(frozen=True)
class BlockPlayer:
    """Plays blocks of so many `rounds`, in each of which the sender sees so many `targets`."""

    targets: int
    rounds: int

    rounds_per_call: ClassVar[int] = 100

    @classmethod
    def of(cls, spec: RoundSpec, input_values: int) -> Self:
        values = input_values * (spec.sender_targets + spec.sender_distractors + 1 + spec.receiver_distractors)
        budget = BLOCK_VALUES if jax.default_backend() == "cpu" else 100 * BLOCK_VALUES
        return cls(spec.sender_targets, max(n for n in (1, 2, 4, 5, 10, 20) if n == 1 or n * values <= budget))

    def bytes_needed(self, spec: RoundSpec, per_input: int, latent: int) -> int:
        """Estimates one seed's memory."""
        return self.rounds * sum(spec[:4]) * per_input

    def call(self, rounds: FixedRounds, start: int) -> Block:
        """Returns the blocks of one call, from the round `start` on. The last round fills up what is missing."""
        chosen = np.minimum(start + np.arange(self.rounds_per_call).reshape(-1, self.rounds), len(rounds.phrases) - 1)
        return take(rounds.sender, chosen), take(rounds.receiver, chosen), chosen[:, 0].astype(np.int32)

    def __call__(self, game: Game, agents: Modules, variables: Variables, data: WorldData, call: Block) -> Interaction:
        return jax.lax.map(functools.partial(play_block, game, agents, variables, data.stimuli, self.targets), call)


def play_block(
    game: Game, agents: Modules, variables: Variables, stimuli: Stimuli, targets: int, block: Block
) -> Interaction:
    """Plays a few rounds as one batch, and keeps of each round's scores those of its own candidates."""
    *sides, number = block
    count = len(block[0].objects)
    sender, receiver = jax.tree.map(lambda part: jnp.concatenate(part.swapaxes(0, 1)), sides)
    rounds = Rounds(private_view(sender, count, targets), private_view(receiver, count, 1))
    interaction = evaluate(game, agents, variables, show(stimuli, rounds, training=False), block_key(number))
    if jnp.shape(0 if interaction.scores is None else interaction.scores) != (count, len(receiver.objects)):
        raise UserError(f"{type(game).__name__}.play must give scores, as [rounds, the receiver's inputs].")
    scores = jnp.diagonal(interaction.scores.reshape(count, -1, count), axis1=0, axis2=2).T
    return interaction.replace(scores=scores).for_host()
