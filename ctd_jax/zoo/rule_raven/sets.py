"""Sets of problems as the games take them, and how one is played without training."""

import math
from collections.abc import Mapping

import numpy as np

from ctd_jax.functional.types import Variables
from ctd_jax.games import Game, Interaction
from ctd_jax.training.binding import Modules, evaluate
from ctd_jax.training.evaluation import EvaluationRounds, block_key
from ctd_jax.training.state import concatenate, take
from ctd_jax.training.trainer import Trainer
from ctd_jax.zoo.rule_raven.games import IndexedProblems, ProblemSet
from ctd_jax.zoo.rule_raven.problems import Problems
from ctd_jax.zoo.rule_raven.rules import concept_names

BLOCK = 500  # Problems that are played at once.


def index_sets(sets: Mapping[str, Problems], values: int) -> dict[str, ProblemSet]:
    """Returns each set as indices into the distinct triples of all of them."""
    shape = (values,) * 3
    codes = {
        name: [np.ravel_multi_index(np.moveaxis(rows, 2, 0), shape) for rows in (x.rows[:, :2], x.completed_rows)]
        for name, x in sets.items()
    }
    used = np.zeros(values**3, bool)
    for sides in codes.values():
        used[np.hstack(sides)] = True
    triples, index = np.argwhere(used.reshape(shape)).astype(np.int32), used.cumsum(dtype=np.int32) - 1
    indexed, first = {}, 0
    for name, (context, completed) in codes.items():
        numbers, rules = first + np.arange(len(context), dtype=np.int32), sets[name].rules.astype(np.int32)
        indexed[name] = ProblemSet(triples, IndexedProblems(numbers, rules, index[context], index[completed]))
        first += len(numbers)
    return indexed


class ProblemRounds(EvaluationRounds):
    """The first so many problems of a set, or all if it has fewer.

    Validation plays `whole_blocks`, since a first stage makes its own rounds out of a block's problems. Those rounds
    have no phrases, so they are not `named`.
    """

    def __init__(self, problems: ProblemSet, limit: int, whole_blocks: bool = False, named: bool = True) -> None:
        self._problems, size, self._named = problems.problems, len(problems.problems.numbers), named
        self._blocks = np.arange(math.ceil(min(limit, size) / BLOCK) * BLOCK).reshape(-1, BLOCK) % size
        self._count = None if whole_blocks else min(limit, size)

    def play(self, trainer: Trainer, variables: Variables) -> Interaction:
        blocks = [(take(self._problems, rows), np.int32(number)) for number, rows in enumerate(self._blocks)]
        played = concatenate([trainer.evaluate(_play_block, variables, block) for block in blocks], axis=1)
        return take(played, np.s_[:, : self._count])

    def phrases(self, interaction: Interaction, row: int) -> list[list[str]] | None:
        rules = self._problems.rules[self._blocks.ravel()[: self._count]]
        return list(map(concept_names, rules.tolist())) if self._named else None


def _play_block(game: Game, agents: Modules, variables: Variables, data: ProblemSet, block: tuple) -> Interaction:
    problems, number = block
    return evaluate(game, agents, variables, data._replace(problems=problems), block_key(number)).for_host()
