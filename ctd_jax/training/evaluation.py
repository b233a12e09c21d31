"""Fixed rounds, on which agents are validated and scored without training."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
from jax.typing import ArrayLike

from ctd_jax.errors import UserError
from ctd_jax.functional.types import Key, Variables
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.games.protocol import BATCH_SIZE, count_rows
from ctd_jax.training.binding import Modules, evaluate
from ctd_jax.training.state import concatenate, take

if TYPE_CHECKING:
    from ctd_jax.training.trainer import Trainer

ROUNDS = 1000


class EvaluationRounds:
    """Rounds that are the same for every seed and at every validation."""

    concept_names: Sequence[str] = ()

    def play(self, trainer: "Trainer", variables: Variables) -> Interaction:
        """Plays them with every seed's variables, which are on the devices. Returns `[seeds, rounds]` on the host."""
        raise NotImplementedError

    def activation_bytes(self, trainer: "Trainer") -> int:
        """Estimates the memory that one seed needs to play them. By default they go in batches like training's."""
        return trainer.activation_bytes

    def phrases(self, interaction: Interaction, row: int) -> list[list[str]] | None:
        """Returns the names of each round's concepts for the seed in this row, given that seed's `interaction`."""
        if interaction.phrases is None:
            return None
        rows = np.reshape(interaction.phrases, (len(interaction.phrases), -1)).tolist()
        if names := self.concept_names:
            if (largest := np.max(interaction.phrases)) >= len(names):
                raise UserError(f"A phrase holds {largest}, but the game has only {len(names)} concept_names.")
            return [[names[concept] for concept in concepts if concept >= 0] for concepts in rows]
        return [[f"a{number}={value}" for number, value in enumerate(values, 1)] for values in rows]


class SampledRounds(EvaluationRounds):
    """So many rounds from a set, with keys that only the set's name decides.

    A game's own `sample` draws them. Otherwise they are whole passes over the shuffled rows, so that each row counts
    the same. Of a set that is larger than `count`, only so many rows are played, unless `every_row` is set.
    """

    def __init__(self, game: Game, name: str, data: PyTree, count: int = ROUNDS, every_row: bool = False) -> None:
        self.concept_names = tuple(getattr(game, "concept_names", ()))
        self._stream, self._data = np.uint32(zlib.crc32(name.encode())), data
        self._count, self._every_row = count, every_row

    def count(self, game: Game) -> int:
        """Returns the number of rounds that are played."""
        return self._count if _draws_its_own(game) else len(self._rows())

    def play(self, trainer: "Trainer", variables: Variables) -> Interaction:
        data, count = trainer.on_device(self._data), self.count(trainer.game)
        batches: Iterator[np.ndarray | None] = itertools.repeat(None)
        if not _draws_its_own(trainer.game):
            size = getattr(trainer.game, "batch_size", BATCH_SIZE)
            batches = iter(np.resize(self._rows(), (math.ceil(count / size), size)))
        blocks: list[Interaction] = []
        while not blocks or len(blocks) * blocks[0].task_loss.shape[1] < count:
            block = data, self._stream, np.int32(len(blocks)), next(batches)
            blocks.append(trainer.evaluate(_play_sample, variables, block))
        return take(concatenate(blocks, axis=1), np.s_[:, :count])

    def _rows(self) -> np.ndarray:
        size, random = count_rows(self._data), np.random.default_rng(self._stream)
        rows = np.concatenate([random.permutation(size) for _ in range(math.ceil(self._count / size))])
        return rows.astype(np.int32)[: None if self._every_row or size <= self._count else self._count]


def block_key(number: ArrayLike) -> Key:
    """Returns the key of a numbered block of fixed rounds. Every seed and pair meets the same noise."""
    return jax.random.fold_in(jax.random.key(0, impl="threefry2x32"), number)


def _draws_its_own(game: Game) -> bool:
    return type(game).sample is not Game.sample


def _play_sample(game: Game, agents: Modules, variables: Variables, _: PyTree, block: PyTree) -> Interaction:
    data, stream, number, rows = block
    sample_key, play_key = jax.random.split(jax.random.fold_in(block_key(number), stream))
    batch = game.sample(sample_key, data) if rows is None else jax.tree.map(lambda array: array[rows], data)
    return evaluate(game, agents, variables, batch, play_key).for_host()
