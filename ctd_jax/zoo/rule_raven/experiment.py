"""A run of the reasoning game: its problems, its two kinds of rounds, and the sets that score it."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ctd_jax.errors import UserError, choose
from ctd_jax.games import Interaction
from ctd_jax.runs.experiment import Experiment, Scorer, Task
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.training.binding import Modules
from ctd_jax.training.hyperparameters import side_by_side
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import AgentStates, take
from ctd_jax.zoo.rule_raven.build import expo_level, first_players, joint_players
from ctd_jax.zoo.rule_raven.curriculum import FIRST, JOINT, curriculum
from ctd_jax.zoo.rule_raven.games import Decomposing
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, RULES
from ctd_jax.zoo.rule_raven.rules import JOINT as JOINT_RULES
from ctd_jax.zoo.rule_raven.scoring import score_regime
from ctd_jax.zoo.rule_raven.sets import ProblemRounds, index_sets
from ctd_jax.zoo.rule_raven.settings import raven_of
from ctd_jax.zoo.rule_raven.splits import make_splits
from ctd_jax.zoo.rule_raven.system import REGIMES


class RavenExperiment(Experiment):
    def prepare(self) -> None:
        settings, raven = self.settings, raven_of(self.settings)
        if settings.evaluation.split == "validation" and "ID" not in settings.regime_names:
            raise UserError("Validation problems have the rules of training, so they score only ID; add it.")
        channel = joint_players(settings)[1]["channel"]
        first_players(settings)  # It refuses what it cannot train before the problems are drawn.
        self.splits = splits = make_splits(raven, expo_level(settings), settings.data.seed)
        self.sets, self._tasks = index_sets(splits.joint, raven.values), functools.cache(self._make_task)
        self.data = {
            "source": f"generated, N = {raven.values}, distractors by {raven.distractors}",
            "fingerprint": splits.fingerprint(),
            "concepts": [f"{attribute}:{RULES[rule]}" for attribute in ATTRIBUTES for rule in JOINT_RULES],
            "input_shape": list(splits.joint["train"].rows.shape[2:]),
            "input_kind": "rows of panels",
            "problems": {name: len(problems.rules) for name, problems in splits.joint.items()},
            "vocabulary": channel.vocabulary + channel.can_end,
            "message_length": channel.length,
        }

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return curriculum(settings)

    def completed(self, stage: Stage, settings: Settings) -> Stage:
        """A shared first stage is alike for every seed, so a seed's result still does not depend on the others."""
        is_shared = raven_of(settings).shared_pretraining and stage.rounds == FIRST
        stage = super().completed(stage, settings)
        return dataclasses.replace(stage, shared_seed=settings.data.seed) if is_shared else stage

    def task(self, stage: Stage) -> Task:
        choose(f"{stage.name}.rounds", stage.rounds, dict.fromkeys((FIRST, JOINT)))
        for regime, name in stage.regimes.items():
            if stage.rounds != JOINT:
                raise UserError(f"The stage {stage.name} has the regime {regime}, but only joint rounds are scored.")
            choose(f"The set of {regime}", name, dict.fromkeys(filter(self.splits.joint.__contains__, REGIMES)))
        return self._tasks(stage.rounds, stage.batch)

    def agent_keys(self) -> Sequence[str]:
        keys = ("values", "ramp", "small_start", "blank_table", "tanh", "experts")
        return *super().agent_keys(), *(f"raven.{key}" for key in keys)

    def outline(self) -> str:
        data = self.data
        counts = ", ".join(f"{count:,} {name}" for name, count in data["problems"].items())
        sizes = f"{data['vocabulary']} words, message length {data['message_length']}"
        return f"rule-RAVEN: {data['source']}\n  Problems: {counts}\n  {sizes if data['vocabulary'] else 'No message'}"

    def scorer(self, regime: str, selected: Selected) -> Scorer:
        problems = self.splits.joint[self._scored_set(self.scored[regime].regimes[regime])]
        played = self.played(regime, selected.pair())
        return functools.partial(score_regime, regime, self.settings, self.agents_of(regime), problems, played)

    def played(self, regime: str, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        name = self._scored_set(self.scored[regime].regimes[regime])
        return self.play_set(name, self.settings.evaluation.rounds, pair, agents)

    def play_set(self, name: str, limit: int, pair: AgentStates, agents: Modules | None = None) -> Interaction:
        """Plays the first so many problems of a set with every seed's `pair`."""
        task = self._tasks(JOINT, None)
        trainer = self.group.trainer(task.game, agents or task.agents, task.data)
        return trainer.play(ProblemRounds(self.sets[name], limit), pair)

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        problems = self.splits.joint[self._scored_set(rounds)]
        return take(problems, numbers).completed_rows

    def _scored_set(self, name: str) -> str:
        return "validation" if self.settings.evaluation.split == "validation" else name

    def _make_task(self, rounds: str, batch: StageSettings | None) -> Task:
        build = joint_players if rounds == JOINT else first_players
        if not (players := list(filter(None, (build(run, batch) for run in self.runs)))):
            raise UserError(f"The channel {self.settings.channel.kind} has no first rounds; train it on joint ones.")
        game, agents = side_by_side(players, self.settings.num_seeds)
        sets = self.sets
        if rounds == FIRST:
            problems = self.splits.joint if isinstance(game, Decomposing) else self.splits.pretraining
            sets = index_sets(
                {name: problems[name] for name in ("train", "validation")}, raven_of(self.settings).values
            )
        count = self.settings.evaluation.validation_rounds
        return Task(game, agents, sets["train"], ProblemRounds(sets["validation"], count, True, rounds == JOINT))
