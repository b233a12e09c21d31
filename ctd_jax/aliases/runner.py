"""`Runner`, `Trainer` and `Plan`, for a system that was written before stages were records."""

from typing import NamedTuple

from ctd_jax.engine import loop, trainer
from ctd_jax.engine.experiment import Experiment
from ctd_jax.engine.stage import Stage
from ctd_jax.engine.step import Hyperparameters, Schedule
from ctd_jax.functional.vectors import PyTree
from ctd_jax.systems.raven.system import REGIMES

Trainer = trainer.Trainer
# The stage whose checkpoint each regime scores.
CHECKPOINT_OF = {"D": "decompose", "CtD-ZS": "decompose", "CtD": "compose", "C/D": "scratch"}
CHECKPOINT_OF |= dict.fromkeys(REGIMES, "compose")


class Plan(NamedTuple):
    stage: Trainer
    schedule: Schedule
    tuning: Hyperparameters
    validations: int
    stream: int


class Runner(Experiment):
    """A subclass's `prepare` also sets `regimes`. Its stages are named `decompose`, `compose` and `scratch`."""

    regimes: list[str]
    lent = "decompose"

    def plans(self) -> dict[str, Plan]:
        """Returns the stages that the regimes need, in order."""
        raise NotImplementedError

    def handed_over(self, plan: Plan, decomposed: PyTree) -> PyTree:
        """Returns the variables that `compose` starts from, given those of `decompose`."""
        raise NotImplementedError

    def make_plans(self) -> list[loop.Plan]:
        plans = self.plans()
        return [
            loop.Plan(
                Stage(
                    name,
                    name,
                    int(schedule.steps),
                    validations=validations,
                    start="decompose" if name == "compose" and "decompose" in plans else None,
                    regimes={regime: regime for regime in self.regimes if CHECKPOINT_OF[regime] == name},
                    continuous_share=schedule.continuous_share,
                    streams=(0, stream),
                ),
                own_trainer,
                tuning,
            )
            for name, (own_trainer, schedule, tuning, validations, stream) in plans.items()
        ]

    def hand_over(self, plan: loop.Plan, before: PyTree) -> PyTree:
        return self.handed_over(self.plans()[plan.stage.name], before)
