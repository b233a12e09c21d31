"""Trains and scores seeds that each have their own concepts, in one compiled program."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.training.played import Played
from ctd_jax.training.programs import Flags
from ctd_jax.training.state import take
from ctd_jax.training.step import StepInputs
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.evaluation import stacked
from ctd_jax.zoo.ctd.trainer import RoundTrainer


class SamplerChoice(NamedTuple):
    """A sampler of each shape that the seeds have. The one at `number` is this seed's."""

    samplers: list[PyTree]
    number: PyTree


class SeedwiseTrainer(RoundTrainer):
    """Gives each seed the rounds of its own world. The worlds have the same stimuli, and differ in their labels.

    Attributes:
        lone: for each of a run's seeds, the trainer that has its samplers and its fixed rounds. These compile nothing.
    """

    def __init__(
        self,
        runs: Sequence[Settings],
        worlds: Sequence[World],
        game: Game,
        composite: bool,
        batch: StageSettings | None = None,
        *,
        kind: type[RoundTrainer] = RoundTrainer,
        live_words: Sequence[int] = (),
    ) -> None:
        """With `live_words`, each seed starts with only so many of the codebook's words."""
        super().__init__(runs, worlds[0], game, composite, batch)
        self.lone = [
            kind([dataclasses.replace(self.settings, first_seed=seed, num_seeds=1)], world, game, composite, batch)
            for seed, world in zip(self.settings.seeds, worlds, strict=True)
        ]
        self._by_row, self._live_words = self.lone * len(runs), np.tile(live_words, len(runs))
        self._stacks, places = _stacked_by_shape([trainer.data[1] for trainer in self.lone])
        self._places = np.tile(places, (len(runs), 1))
        self.data = self.data[0], SamplerChoice(take(self._stacks, 0), np.int32(0))
        self.learner = dataclasses.replace(self.learner, draw=functools.partial(_draw_chosen, self.learner.draw))

    def initial_variables(self, stream: int = 0) -> PyTree:
        variables = super().initial_variables(stream)
        if len(self._live_words):
            params, stats = variables["params"]["channel"], variables["stats"]["channel"]
            room, counts = self.learner.game.channel.num_words, self._live_words[:, None]
            stats["live"] = (np.arange(room) < counts).astype(stats["live"].dtype)
            scales = (room / counts).astype(params["words"].dtype)  # Code words start within ±1 / their number.
            params["words"] = params["words"] * scales[..., None]
        return variables

    def validation_phrases(self) -> None:  # type: ignore[override]
        """The seeds have none in common."""

    def validation_phrases_of(self, row: int) -> list[list[str]]:
        return self._by_row[row].validation_phrases()

    @functools.cached_property
    def scored_rounds(self) -> PyTree:
        """The first seed's."""
        return self.lone[0].scored_rounds

    @functools.cached_property
    def same_object(self) -> np.ndarray:
        """Has a row for each seed."""
        return np.stack([trainer.same_object for trainer in self._by_row])

    @functools.cached_property
    def _validation(self) -> Callable[..., Played]:
        return self._evaluator.prepare([trainer.validation_rounds for trainer in self._by_row])

    @functools.cached_property
    def _scoring(self) -> Callable[..., Played]:
        return self._evaluator.prepare([trainer.twins for trainer in self._by_row])

    def _over_seeds(
        self, function: Callable[..., PyTree], donate: bool = False, flags: Flags | None = None
    ) -> Callable[..., PyTree]:
        def with_sampler(seed: tuple[PyTree, Array], shared: tuple[StepInputs, list[PyTree]]) -> tuple[PyTree, Array]:
            (values, place), (inputs, stacks) = seed, shared
            samplers = jax.tree.map(lambda stack: stack.at[place[1]].get(mode="clip"), stacks)
            return function(values, inputs._replace(sampler=SamplerChoice(samplers, place[0]))), place

        def run(values: PyTree, inputs: StepInputs) -> PyTree:
            return program((values, self.placement.scatter(self._places)), (inputs, self._stacks_on_device))[0]

        program = super()._over_seeds(with_sampler, donate, flags)
        return run

    @functools.cached_property
    def _stacks_on_device(self) -> list[PyTree]:
        return self.placement.share(self._stacks)


def _stacked_by_shape(samplers: Sequence[PyTree]) -> tuple[list[PyTree], np.ndarray]:
    """Returns a stack of the samplers of each shape and, for each sampler, the number of its stack and its place in that."""
    groups: dict[Hashable, list[PyTree]] = collections.defaultdict(list)
    places = []
    for sampler in samplers:
        leaves, structure = jax.tree.flatten(sampler)
        shape = structure, *map(np.shape, leaves)
        groups[shape].append(sampler)
        places.append((list(groups).index(shape), len(groups[shape]) - 1))
    return [stacked(group) for group in groups.values()], np.array(places, np.int32)


def _draw_chosen(draw: Callable[[Array, PyTree], PyTree], key: Array, choice: SamplerChoice) -> PyTree:
    """Rounds have one shape whatever their sampler's, so only the drawing is compiled once for each shape of sampler."""
    return jax.lax.switch(choice.number, [functools.partial(draw, key, sampler) for sampler in choice.samplers])
