"""What `fit` returns: each seed's agents, their scores and their curves."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from ctd_jax.errors import UserError, choose
from ctd_jax.functional.types import Batch
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.training import binding
from ctd_jax.training.binding import Modules
from ctd_jax.training.checks import check_arrays
from ctd_jax.training.evaluation import SampledRounds, block_key
from ctd_jax.training.hyperparameters import Hyperparameters
from ctd_jax.training.plan import Plan
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import AgentStates, take
from ctd_jax.training.transcripts import Metric, Transcript, apply_metrics, score_rounds, transcribe

if TYPE_CHECKING:
    from pandas import DataFrame

StageCurves = tuple[list[int], dict[str, np.ndarray]]  # The steps that were validated, and `[seeds, steps]` columns.


class Trained:
    """The outcome of `fit`. Of a population, the scores, transcripts and plays are those of the first pair.

    Attributes:
        seeds: the seed of each row of every array.
        selected: for each stage, every seed's best state on validation. Another `fit` can start from it.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        data: Mapping[str, PyTree],
        selected: dict[str, Selected],
        curves: Mapping[str, StageCurves],
        metrics: Mapping[str, Metric],
    ) -> None:
        self.seeds, self.selected = plans[0].trainer.seeds, selected
        self._plans, self._data, self._curves, self._metrics = {p.stage.name: p for p in plans}, data, curves, metrics
        self._regimes = {regime: plan for plan in plans for regime in plan.stage.regimes}
        self._played = functools.cache(self._play_regime)

    @functools.cached_property
    def scores(self) -> "DataFrame":
        """A row for each regime and seed, with `acc`, `task_loss`, the language scores and your own metrics.

        Each is measured on every row of the regime's set, or on 1,000 rounds of a game's own `sample`. A seed that
        diverged has none.
        """
        from pandas import DataFrame

        rows = []
        for regime, plan in self._regimes.items():
            for row, seed in enumerate(self.seeds):
                diverged, scores = bool(self.selected[plan.stage.name].diverged[row]), {}
                if diverged:
                    logging.getLogger(__name__).warning("warning: seed %s diverged, and has no score.", seed)
                else:
                    interaction, transcript = self._transcribed(regime, row)
                    scores = apply_metrics(self._metrics, transcript, score_rounds(interaction, transcript))
                defined = {name: np.nan if value is None else value for name, value in scores.items()}
                rows.append({"regime": regime, "seed": seed, "diverged": diverged, **defined})
        return DataFrame(rows)

    @property
    def curves(self) -> "DataFrame":
        """A row for each `stage`, validated `step` and `seed`, with the losses and the logged values."""
        from pandas import DataFrame

        return DataFrame(
            {"stage": stage, "seed": seed, "step": step} | {name: column[row, index] for name, column in table.items()}
            for stage, (steps, table) in self._curves.items()
            for index, step in enumerate(steps)
            for row, seed in enumerate(self.seeds)
        )

    def transcript(self, seed: int, regime: str | None = None) -> "DataFrame":
        """Returns a seed's scored rounds, a row each. By default they are those of the last regime."""
        from pandas import DataFrame

        return DataFrame(self._transcribed(regime or list(self._regimes)[-1], self._row(seed))[1])

    def agents(self, seed: int, stage: str | None = None) -> AgentStates:
        """Returns a seed's selected state of each agent, by default in the last stage."""
        return take(self.selected[self._plan(stage).stage.name].pair(), self._row(seed))

    def play(self, batch: Batch, seed: int, stage: str | None = None) -> Interaction:
        """Has a seed's agents play a batch of yours, with their likeliest words and no noise."""
        plan = self._plan(stage)
        parts = plan.trainer.game, plan.trainer.agents
        game, agents = take(Hyperparameters.of(parts, len(self.seeds)), self._row(seed)).applied_to(parts)
        return play_batch(game, agents, self.agents(seed, stage), batch)

    def __repr__(self) -> str:
        return f"<Trained: {len(self.seeds)} seeds of {', '.join(self._plans)}>"

    def _plan(self, stage: str | None) -> Plan:
        return choose("The stage", stage or list(self._plans)[-1], self._plans)

    def _row(self, seed: int) -> int:
        if self.seeds.count(seed) != 1:
            raise UserError(f"The seed is {seed!r}; give one that comes once among {self.seeds}.")
        return self.seeds.index(seed)

    def _play_regime(self, regime: str) -> tuple[SampledRounds, Interaction]:
        plan = choose("The regime", regime, self._regimes)
        rounds = SampledRounds(plan.trainer.game, name := plan.stage.regimes[regime], self._data[name], every_row=True)
        return rounds, plan.trainer.play(rounds, self.selected[plan.stage.name].pair())

    def _transcribed(self, regime: str, row: int) -> tuple[Interaction, Transcript]:
        rounds, played = self._played(regime)
        interaction, agents = take(played, row), self._regimes[regime].trainer.agents
        return interaction, transcribe(interaction, agents, rounds.phrases(interaction, row))


def play_batch(game: Game, agents: Modules, states: AgentStates, batch: Batch) -> Interaction:
    """Plays one seed's agents on a batch as scoring does, but without noise. Returns NumPy arrays."""
    check_arrays("The batch", batch)
    variables, batch = jax.device_put((binding.join(agents, states), batch))
    return jax.device_get(binding.evaluate(game, binding.without_noise(agents), variables, batch, block_key(0)))


def with_default_regime(stages: Sequence[Stage], data: Mapping[str, PyTree]) -> Sequence[Stage]:
    """If no stage is scored, has the last one scored on the set `test`, or else on `validation`."""
    if any(stage.regimes for stage in stages) or not isinstance(data, Mapping):
        return stages
    name = "test" if "test" in data else "validation"
    return [*stages[:-1], dataclasses.replace(stages[-1], regimes={name: name})]
