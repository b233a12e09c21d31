"""A run of the reasoning game: its two stages, the hand-over between them, and the regimes that score it."""

import functools
from typing import Any

from flax.traverse_util import flatten_dict, unflatten_dict

from ctd_jax.errors import UserError
from ctd_jax.reasoning.build import expo_level, first_game, joint_game
from ctd_jax.reasoning.games import Decomposing
from ctd_jax.reasoning.rules import ATTRIBUTES, JOINT, RULES
from ctd_jax.reasoning.scoring import score_regime
from ctd_jax.reasoning.splits import make_splits
from ctd_jax.reasoning.stage import ProblemStage
from ctd_jax.settings import RAVEN_REGIMES
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.loop import Plan, Selected
from ctd_jax.training.runner import Runner, Scorer
from ctd_jax.training.step import Schedule

# The parts of the first stage's agents that each value of `compose.load` keeps. The sender's f and g are `sender`.
KEPT = {"all": ("sender", "receiver", "channel"), "encoder": ("sender",), "codebook": ("channel",)}


class RavenExperiment(Runner):
    def prepare(self) -> None:
        settings, raven = self.settings, self.settings.raven
        self.regimes = [regime for regime in RAVEN_REGIMES if regime in settings.regime_names]
        if settings.evaluation.split == "validation":
            if "ID" not in self.regimes:
                raise UserError("Validation problems have the rules of training, so they score only ID; add it.")
            self.regimes = ["ID"]
        game, length = joint_game(settings)
        first = first_game(settings, game)
        configure_jax()
        self.splits = splits = make_splits(raven, expo_level(settings), settings.data.seed)
        self.joint = ProblemStage(self.runs, True, game, length, splits.joint)
        sets = splits.joint if isinstance(first, Decomposing) else splits.pretraining
        sets = {name: sets[name] for name in ("train", "validation")}
        self.first = ProblemStage(self.runs, False, first, 1, sets) if first else None
        self.shapes = self.first.variable_shapes if self.first else None
        self.data = {
            "source": f"generated, N = {raven.values}, distractors by {raven.distractors}",
            "fingerprint": splits.fingerprint(),
            "concepts": [f"{attribute}:{RULES[rule]}" for attribute in ATTRIBUTES for rule in JOINT],
            "input_shape": list(splits.joint["train"].rows.shape[2:]),
            "input_kind": "rows of panels",
            "problems": {name: len(problems.rules) for name, problems in splits.joint.items()},
            "vocabulary": game.channel.vocabulary + game.channel.can_end,
            "message_length": length,
        }

    def plans(self) -> dict[str, Plan]:
        """The continuous start belongs to the stage in which both agents are new."""
        share, plans = self.settings.training.continuous_share, {}
        decomposes = self.settings.channel.kind == "codebook"
        for stream, (name, stage) in enumerate({"decompose": self.first, "compose": self.joint}.items(), 1):
            if stage:
                schedule = Schedule(stage.recipe.steps, share if (name == "decompose") == decomposes else 0.0)
                plans[name] = Plan(stage, schedule, stage.tuning, stage.recipe.validations, stream)
        return plans

    def outline(self) -> str:
        data = self.data
        counts = ", ".join(f"{count:,} {name}" for name, count in data["problems"].items())
        sizes = f"{data['vocabulary']} words, message length {data['message_length']}"
        return f"rule-RAVEN: {data['source']}\n  Problems: {counts}\n  {sizes if data['vocabulary'] else 'No message'}"

    def handed_over(self, plan: Plan, decomposed: Any) -> Any:
        parts = KEPT[self.settings.compose.load]
        kept = {path: leaf for path, leaf in flatten_dict(decomposed).items() if path[1] in parts}
        return unflatten_dict(flatten_dict(plan.stage.initial_variables()) | kept)

    def starts_cold(self, stage: str) -> bool:
        """Only the codebook's first stage trains a receiver."""
        return super().starts_cold(stage) or not (self.first and isinstance(self.first.learner.game, Decomposing))

    def play(self, regime: str, selected: Selected) -> Scorer:
        evaluation = self.settings.evaluation
        name = "validation" if evaluation.split == "validation" else regime
        played = self.joint.play(self.joint.placement.scatter(selected.variables), name, evaluation.rounds)
        return functools.partial(score_regime, regime, self.settings, self.splits.joint[name], played)
