"""The contract between a game and the training code."""

from typing import Any, Protocol

import jax

from ctd_jax.errors import UserError
from ctd_jax.functional.types import Batch, Key, Losses
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games.interaction import Interaction

BoundAgents = dict[str, Any]  # Flax modules by name, each bound to its variables, so that it can be called.
BATCH_SIZE = 128


class Game(Protocol):
    """Says what a batch of rounds is, and how agents play it. Both methods are compiled, for one seed.

    A subclass needs only `play`. It may also have any of these, which the training code looks for:

    - `batch_size`: the rows that the default `sample` draws.
    - `concept_names`: what the numbers in the interaction's `phrases` stand for. A negative number is padding.
    - `epoch_batch(key, step, data)`: the batch from a shuffled epoch, or None to sample one. The key is the stage's.
    - `imitation_loss(agents, turn, message)`: how far a turn's speaker is from saying another's message.
    """

    def sample(self, key: Key, data: PyTree) -> Batch:
        """Draws a batch. By default that is the same random rows of each array in `data`.

        Args:
            key: a JAX key that is new at each step.
            data: one of the sets that `fit` was given, on the device.
        """
        rows = jax.random.randint(key, (getattr(self, "batch_size", BATCH_SIZE),), 0, count_rows(data))
        return jax.tree.map(lambda array: array[rows], data)

    def play(self, agents: BoundAgents, batch: Batch, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        """Plays a batch, with any agents and any number of turns.

        Args:
            agents: the agents and the channels by name, ready to be called.
            batch: what `sample` drew.
            key: a JAX key for the game's own draws. Agents get theirs from Flax.
            training: false in validation and scoring.

        Returns:
            The task loss of each round, and the record of the play. The channels add their own losses afterwards.
        """
        raise NotImplementedError


def count_rows(data: PyTree) -> int:
    """Returns the number of rows that each array of a set has."""
    count, *others = set(map(len, jax.tree.leaves(data)))
    if others:
        raise UserError("The arrays of a set differ in their number of rows; mend that, or write `sample`.")
    return count
