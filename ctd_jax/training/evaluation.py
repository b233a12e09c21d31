"""Fixed rounds, on which agents are validated and scored without training."""

import zlib
from typing import TYPE_CHECKING

import jax
import numpy as np
from jax.typing import ArrayLike

from ctd_jax.functional.types import Key, Variables
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.training.binding import Modules, evaluate
from ctd_jax.training.state import concatenate, take

if TYPE_CHECKING:
    from ctd_jax.training.trainer import Trainer

ROUNDS = 1000


class EvaluationRounds:
    """Rounds that are the same for every seed and at every validation."""

    def play(self, trainer: "Trainer", variables: Variables) -> Interaction:
        """Plays them with every seed's variables, which are on the devices. Returns `[seeds, rounds]` on the host."""
        raise NotImplementedError

    def phrases(self, interaction: Interaction, row: int) -> list[list[str]] | None:
        """Returns the names of each round's concepts for the seed in this row, given that seed's `interaction`."""
        if interaction.phrases is None:
            return None
        rows = np.reshape(interaction.phrases, (len(interaction.phrases), -1)).tolist()
        return [[f"a{number}={value}" for number, value in enumerate(values, 1)] for values in rows]


class SampledRounds(EvaluationRounds):
    """So many rounds that the game's own `sample` draws from a set, with keys that only the set's name decides."""

    def __init__(self, name: str, data: PyTree, count: int = ROUNDS) -> None:
        self._stream, self._data, self._count = np.uint32(zlib.crc32(name.encode())), data, count

    def play(self, trainer: "Trainer", variables: Variables) -> Interaction:
        data = trainer.on_device(self._data)
        blocks: list[Interaction] = []
        while sum(block.task_loss.shape[1] for block in blocks) < self._count:
            blocks.append(trainer.evaluate(_play_sample, variables, (data, self._stream, np.int32(len(blocks)))))
        return take(concatenate(blocks, axis=1), np.s_[:, : self._count])


def block_key(number: ArrayLike) -> Key:
    """Returns the key of a numbered block of fixed rounds. Every seed and pair meets the same noise."""
    return jax.random.fold_in(jax.random.key(0, impl="threefry2x32"), number)


def _play_sample(game: Game, agents: Modules, variables: Variables, _: PyTree, block: PyTree) -> Interaction:
    data, stream, number = block
    sample_key, play_key = jax.random.split(jax.random.fold_in(block_key(number), stream))
    return evaluate(game, agents, variables, game.sample(sample_key, data), play_key).for_host()
