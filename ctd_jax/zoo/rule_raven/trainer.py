"""Sets of problems, and how a game is trained and played on them."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.training.played import Played, noise_of
from ctd_jax.training.state import seed_keys, take
from ctd_jax.training.step import Hyperparameters, Learner
from ctd_jax.training.trainer import Trainer
from ctd_jax.zoo.rule_raven.games import Batch, Reasoning
from ctd_jax.zoo.rule_raven.problems import Problems
from ctd_jax.zoo.rule_raven.rules import concept_names

BLOCK = 500  # Problems that are played at once.


def to_batches(sets: Mapping[str, Problems], values: int) -> tuple[np.ndarray, dict[str, Batch]]:
    """Returns the distinct triples of all sets, and each set as indices into them."""
    shape = (values,) * 3
    codes = {
        name: [np.ravel_multi_index(np.moveaxis(rows, 2, 0), shape) for rows in (own.rows[:, :2], own.completed_rows)]
        for name, own in sets.items()
    }
    used = np.zeros(values**3, bool)
    for sides in codes.values():
        used[np.hstack(sides)] = True
    index, batches, first = used.cumsum(dtype=np.int32) - 1, {}, 0
    for name, (context, completed) in codes.items():
        numbers = first + np.arange(len(context), dtype=np.int32)
        batches[name] = Batch(numbers, sets[name].rules.astype(np.int32), index[context], index[completed])
        first += len(numbers)
    return np.argwhere(used.reshape(shape)).astype(np.int32), batches


def draw_batch(key: Array, problems: Batch, rounds: int) -> tuple[Array, Batch]:
    chosen = jax.random.randint(key, (rounds,), 0, len(problems.numbers))
    return chosen, jax.tree.map(lambda part: part[chosen], problems)


def deal_batch(key: Array, step: Array, problems: Batch, rounds: int) -> Batch:
    """Goes through the problems in passes, each shuffled anew. A pass leaves out those that fill no last batch."""
    count = len(problems.numbers)
    number, batch = jnp.divmod(step, max(1, count // rounds))
    order = jax.random.permutation(jax.random.fold_in(key, ~number), count)  # Steps fold in the numbers from 0 up.
    return take(problems, order[(batch * rounds + jnp.arange(rounds)) % count])


class ProblemTrainer(Trainer):
    """Trains `game` on the set `train`, and can play any of `sets`."""

    def __init__(
        self,
        runs: Sequence[Settings],
        composite: bool,
        game: Reasoning,
        length: int,
        sets: Mapping[str, Problems],
        batch: StageSettings | None = None,
    ) -> None:
        super().__init__(runs, composite, batch)
        self._composite = composite
        triples, self.batches = to_batches(sets, self.settings.raven.values)
        self.data = triples, self.batches["train"]
        draw = functools.partial(draw_batch, rounds=self.recipe.rounds)
        deal = functools.partial(deal_batch, rounds=self.recipe.rounds) if self.settings.raven.passes else None
        self.learner = Learner(game, length, draw, self.settings.training, deal=deal)
        self.images_per_step = self.recipe.rounds * (10 if composite else 2)

    def keys(self, stream: int) -> np.ndarray:
        """A shared first stage is alike for every seed, so a seed's result still does not depend on the others."""
        if self.settings.raven.shared_pretraining and not self._composite:
            return seed_keys([self.settings.data.seed] * len(self.seeds), stream)
        return super().keys(stream)

    def validate(self, variables: PyTree) -> Played:
        """Plays whole blocks, since a first stage makes its own rounds out of a block's problems."""
        return self._play_blocks(variables, "validation", self.settings.evaluation.validation_rounds)

    def validation_phrases(self) -> list[list[str]] | None:
        rules = self.batches["validation"].rules
        numbers = _blocks(len(rules), self.settings.evaluation.validation_rounds).ravel()
        return list(map(concept_names, rules[numbers].tolist())) if self._composite else None

    def play(self, variables: PyTree, name: str, limit: int) -> Played:
        """Plays the first `limit` problems of a set, or all if it has fewer."""
        count = min(limit, len(self.batches[name].numbers))
        return jax.tree.map(lambda part: part[:, :count], self._play_blocks(variables, name, count))

    def _play_blocks(self, variables: PyTree, name: str, limit: int) -> Played:
        problems, own = self.batches[name], (variables, self.placement.scatter(self.hyperparameters))
        blocks = _blocks(len(problems.numbers), limit)
        played = [
            self.placement.gather(self._play(own, (self._on_device[0], take(problems, block), np.int32(number))))
            for number, block in enumerate(blocks)
        ]
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *played)

    @functools.cached_property
    def _play(self) -> Callable[[Any, Any], Any]:
        def play(own: tuple[Any, Hyperparameters], shared: tuple[Array, Batch, Array]) -> Played:
            variables, hyperparameters = own
            game, length = hyperparameters.of(self.learner.game), self.learner.length
            outcome = game.apply_exactly(variables, *shared[:2], length, jnp.ones(()), False, rngs=noise_of(shared[2]))
            message = outcome.message
            return Played(message.words, message.mask, outcome.scores, outcome.task_loss, outcome.channel_loss)

        return self.placement.over_seeds(play)


def _blocks(size: int, limit: int) -> np.ndarray:
    """Returns the indices of whole blocks that cover the first `limit` problems of a set of `size`."""
    return np.arange(math.ceil(min(limit, size) / BLOCK) * BLOCK).reshape(-1, BLOCK) % size
