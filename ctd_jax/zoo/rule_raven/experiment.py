"""A run of the reasoning game: its problems, its two kinds of rounds, and the sets that score it."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ctd_jax.errors import UserError, choose
from ctd_jax.functional.vectors import PyTree
from ctd_jax.runs.experiment import Experiment, Scorer
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.training.played import Played
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import take
from ctd_jax.zoo.rule_raven.build import expo_level, first_game, joint_game
from ctd_jax.zoo.rule_raven.curriculum import FIRST, JOINT, curriculum
from ctd_jax.zoo.rule_raven.games import Decomposing
from ctd_jax.zoo.rule_raven.rules import ATTRIBUTES, RULES
from ctd_jax.zoo.rule_raven.rules import JOINT as JOINT_RULES
from ctd_jax.zoo.rule_raven.scoring import score_regime
from ctd_jax.zoo.rule_raven.splits import make_splits
from ctd_jax.zoo.rule_raven.system import REGIMES
from ctd_jax.zoo.rule_raven.trainer import ProblemTrainer


class RavenExperiment(Experiment):
    lent = "decompose"

    def prepare(self) -> None:
        settings, raven = self.settings, self.settings.raven
        if settings.evaluation.split == "validation" and "ID" not in settings.regime_names:
            raise UserError("Validation problems have the rules of training, so they score only ID; add it.")
        game, length = joint_game(settings)
        first_game(settings, game)  # It refuses what it cannot train before the problems are drawn.
        self.splits = splits = make_splits(raven, expo_level(settings), settings.data.seed)
        self._trainer = functools.cache(self._make_trainer)
        self.joint = self._trainer(JOINT, None)
        self.data = {
            "source": f"generated, N = {raven.values}, distractors by {raven.distractors}",
            "fingerprint": splits.fingerprint(),
            "concepts": [f"{attribute}:{RULES[rule]}" for attribute in ATTRIBUTES for rule in JOINT_RULES],
            "input_shape": list(splits.joint["train"].rows.shape[2:]),
            "input_kind": "rows of panels",
            "problems": {name: len(problems.rules) for name, problems in splits.joint.items()},
            "vocabulary": game.channel.vocabulary + game.channel.can_end,
            "message_length": length,
        }

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return curriculum(settings)

    def trainer(self, stage: Stage) -> ProblemTrainer:
        choose(f"{stage.name}.rounds", stage.rounds, dict.fromkeys((FIRST, JOINT)))
        for regime, name in stage.regimes.items():
            if stage.rounds != JOINT:
                raise UserError(f"The stage {stage.name} has the regime {regime}, but only joint rounds are scored.")
            choose(f"The set of {regime}", name, dict.fromkeys(filter(self.splits.joint.__contains__, REGIMES)))
        return self._trainer(stage.rounds, stage.batch)

    def agent_keys(self) -> Sequence[str]:
        own = ("values", "ramp", "small_start", "blank_table", "tanh", "experts")
        return *super().agent_keys(), *(f"raven.{key}" for key in own)

    def outline(self) -> str:
        data = self.data
        counts = ", ".join(f"{count:,} {name}" for name, count in data["problems"].items())
        sizes = f"{data['vocabulary']} words, message length {data['message_length']}"
        return f"rule-RAVEN: {data['source']}\n  Problems: {counts}\n  {sizes if data['vocabulary'] else 'No message'}"

    def play(self, regime: str, selected: Selected) -> Scorer:
        problems = self.splits.joint[self._scored_set(self.scored[regime].regimes[regime])]
        return functools.partial(score_regime, regime, self.joint, problems, self.played(regime, selected.variables))

    def played(self, regime: str, variables: PyTree) -> Played:
        name = self._scored_set(self.scored[regime].regimes[regime])
        return self.joint.play(self.joint.placement.scatter(variables), name, self.settings.evaluation.rounds)

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        problems = self.splits.joint[self._scored_set(rounds)]
        return take(problems, numbers).completed_rows

    def _scored_set(self, name: str) -> str:
        return "validation" if self.settings.evaluation.split == "validation" else name

    def _make_trainer(self, rounds: str, batch: StageSettings | None) -> ProblemTrainer:
        game, length = joint_game(self.settings)
        if rounds == JOINT:
            return ProblemTrainer(self.runs, True, game, length, self.splits.joint, batch)
        first = first_game(dataclasses.replace(self.settings, decompose=batch or self.settings.decompose), game)
        if first is None:
            raise UserError(f"The channel {self.settings.channel.kind} has no first rounds; train it on joint ones.")
        sets = self.splits.joint if isinstance(first, Decomposing) else self.splits.pretraining
        return ProblemTrainer(self.runs, False, first, 1, {name: sets[name] for name in ("train", "validation")}, batch)
