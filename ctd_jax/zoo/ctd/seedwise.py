"""Trains and scores seeds that each have their own concepts, in one compiled program."""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from ctd_jax.functional import Rounds
from ctd_jax.functional.types import Key
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games.batches import Drawing, WorldData
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.settings import Json, Settings, StageSettings
from ctd_jax.settings.options import PerSeed
from ctd_jax.training.state import stack, take
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.evaluation import WorldRounds
from ctd_jax.zoo.ctd.task import WorldTask


@dataclasses.dataclass(frozen=True)
class SeedwiseDrawing:
    """Draws from the seed's own sampler, which is at `place` in the stack of samplers with the number `shape`."""

    drawing: Drawing
    shape: PerSeed
    place: PerSeed

    def __call__(self, key: Key, stacks: Sequence[PyTree]) -> Rounds:
        """Rounds have one shape whatever their sampler's, so only the drawing is compiled once for each stack."""

        def draw(samplers: PyTree) -> Rounds:
            return self.drawing(key, take(samplers, jnp.asarray(self.place, int)))

        return jax.lax.switch(jnp.asarray(self.shape, int), [functools.partial(draw, stack) for stack in stacks])

    @property
    def inputs_per_step(self) -> int:
        return getattr(self.drawing, "inputs_per_step", 1)


class SeedwiseTask(WorldTask):
    """Gives each seed the rounds of its own world. The worlds have the same stimuli, and differ in their labels.

    Attributes:
        lone: for each of a run's seeds, the task that has its samplers and its fixed rounds.
    """

    def __init__(
        self,
        runs: Sequence[Settings],
        worlds: Sequence[World],
        description: Mapping[str, Json],
        composite: bool,
        batch: StageSettings | None = None,
        *,
        kind: type[WorldTask] = WorldTask,
        live_words: Sequence[int] = (),
    ) -> None:
        """With `live_words`, each seed starts with only so many of the codebook's words."""
        super().__init__(runs, worlds[0], description, composite, batch)
        alone = [dataclasses.replace(self.settings, first_seed=seed, num_seeds=1) for seed in self.settings.seeds]
        self.lone = [
            kind([run], world, description, composite, batch) for run, world in zip(alone, worlds, strict=True)
        ]
        self._by_row = self.lone * len(runs)

        stacks, places = _stacked_by_shape([task.data.sampler for task in self.lone])
        shape, place = (PerSeed(column * len(runs)) for column in zip(*places, strict=True))
        assert self.game.drawing
        self.data = WorldData(self.data.stimuli, stacks)
        self.game = self.game.clone(drawing=SeedwiseDrawing(self.game.drawing, shape, place))
        if live_words:
            self.agents = {**self.agents, "channel": self.channel.clone(live_words=PerSeed((*live_words,) * len(runs)))}

    @functools.cached_property
    def validation(self) -> WorldRounds:
        return self._joined([task.validation for task in self._by_row])

    @functools.cached_property
    def twins(self) -> WorldRounds:
        return self._joined([task.twins for task in self._by_row])

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        """The first seed's."""
        return self.lone[0].scored_rounds

    @functools.cached_property
    def same_object(self) -> np.ndarray:
        """Has a row for each seed."""
        return np.stack([task.same_object for task in self._by_row])

    def _joined(self, each: Sequence[WorldRounds]) -> WorldRounds:
        return WorldRounds([rounds.worlds[0] for rounds in each], [rounds.rounds[0] for rounds in each], self.spec)


def _stacked_by_shape(samplers: Sequence[PyTree]) -> tuple[tuple[PyTree, ...], list[tuple[int, int]]]:
    """Returns a stack for each shape of sampler and, for each sampler, the number of its stack and its place there."""
    groups: dict[Hashable, list[PyTree]] = collections.defaultdict(list)
    places = []
    for sampler in samplers:
        leaves, structure = jax.tree.flatten(sampler)
        shape = structure, *map(np.shape, leaves)
        groups[shape].append(sampler)
        places.append((list(groups).index(shape), len(groups[shape]) - 1))
    return tuple(map(stack, groups.values())), places
