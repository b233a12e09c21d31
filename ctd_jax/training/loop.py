"""The training loop: bursts of steps for all seeds, validation between them, and each seed's best state."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.training.selection import Selected, keep_better, rivals_the_best, selection_loss
from ctd_jax.training.step import Schedule, State, Tuning, initial_state
from ctd_jax.training.trainer import Trainer

MAX_BURST = 50
BURST_BYTES = 4 * 10**9  # Heavy steps go in shorter bursts, so that a signal is answered in seconds.
CURVES = ("train_task_loss", "train_channel_loss", "validation_task_loss", "validation_channel_loss", "validation_acc")


class Plan(NamedTuple):
    """How to train a stage. `stream` sets its random numbers apart from the other stages'."""

    stage: Trainer
    schedule: Schedule
    tuning: Tuning
    validations: int
    stream: int

    def burst(self, steps: int) -> int:
        """Returns how many steps one call takes, on the way to a multiple of `steps`."""
        return _largest_divisor(steps, min(MAX_BURST, BURST_BYTES // self.stage.step_bytes))


class Fit:
    """A stage in training. Between any two bursts it can be saved as a snapshot, and go on from there."""

    def __init__(self, plan: Plan, snapshot: dict[str, Any]) -> None:
        self._plan, steps = plan, plan.schedule.steps
        self.stops = _validation_steps(steps, plan.validations)
        self._burst = plan.burst(math.gcd(*self.stops))
        self._state = plan.stage.placement.scatter(State(**snapshot["state"]))
        self._loss_sums, self._curves = snapshot["loss_sums"], np.array(snapshot["curves"])
        self.step = int(snapshot["state"]["step"][0])
        self.best = Selected(**snapshot["best"])

    @classmethod
    def start(cls, plan: Plan, variables: Any, diverged: np.ndarray | bool = False) -> "Fit":
        """Starts from `variables`, which are themselves a candidate."""
        count, stops = len(plan.stage.seeds), _validation_steps(plan.schedule.steps, plan.validations)
        best = Selected(variables, np.zeros(count, np.int32), np.full(count, np.inf, "f"), np.full(count, diverged))
        snapshot = {
            "state": initial_state(variables, plan.stage.seeds, plan.stream)._asdict(),
            "best": best._asdict(),
            "loss_sums": np.zeros((count, 2)),
            "curves": np.full((count, len(stops), len(CURVES)), np.nan),
        }
        fit = cls(plan, snapshot)
        fit._validate()
        return fit

    @property
    def done(self) -> bool:
        return self.step == self._plan.schedule.steps or bool(self.best.diverged.all())

    def advance(self) -> int:
        """Trains for one burst, validates if that is due, and returns the number of steps."""
        stage, schedule, tuning = self._plan[:3]
        self._state, losses = stage.train(self._state, schedule, tuning, self._burst)
        self.step += self._burst
        with np.errstate(invalid="ignore"):
            self._loss_sums = self._loss_sums + losses.sum(axis=1, dtype=float)
        if self.step in self.stops:
            self._validate()
        return self._burst

    def snapshot(self) -> dict[str, Any]:
        """Returns host arrays, each with a leading seed axis."""
        state = self._plan.stage.placement.gather(self._state)
        kept = {"best": self.best._asdict(), "loss_sums": self._loss_sums, "curves": self._curves}
        return {"state": state._asdict(), **kept}

    def curves(self, rows: slice) -> Iterator[dict[str, Any]]:
        """Yields a line for each validation so far of each seed in `rows`."""
        for index, step in enumerate(step for step in self.stops if step <= self.step):
            for seed, values in zip(self._plan.stage.seeds[rows], self._curves[rows, index], strict=True):
                texts = (f"{value:.6g}" if np.isfinite(value) else "" for value in values)
                yield {"seed": seed, "step": step, **dict(zip(CURVES, texts, strict=True))}

    def _validate(self) -> None:
        stage, index = self._plan.stage, self.stops.index(self.step)
        with np.errstate(invalid="ignore", over="ignore"):  # A diverged seed is reported, not warned about.
            played = stage.validate(self._state.variables)
            loss = selection_loss(played, stage.settings.training.select_by)
            train = self._loss_sums / (self.step - self.stops[max(index - 1, 0)])
            validation = [values.mean(axis=1) for values in (played.task_loss, played.channel_loss, played.correct)]
        self._curves[:, index] = np.column_stack([train, *validation])
        self._loss_sums = np.zeros_like(self._loss_sums)
        qualified = np.full((len(loss), index + 1), True)
        if stage.settings.training.select_by == "accuracy":
            accuracies = self._curves[:, : index + 1, CURVES.index("validation_acc")]
            qualified = rivals_the_best(accuracies, played.correct.shape[1])
        held = qualified[np.arange(len(loss)), np.searchsorted(self.stops, self.best.step)]
        variables = stage.placement.gather(self._state.variables)
        self.best = keep_better(self.best, variables, self.step, loss, held, qualified[:, -1])


def _validation_steps(steps: int, validations: int) -> list[int]:
    """Spreads the validations evenly, on multiples of one length of burst, so that one program serves them all."""
    burst = _largest_divisor(steps, min(MAX_BURST, steps // validations))
    return sorted({burst * math.ceil(steps // burst * done / validations) for done in range(validations + 1)})


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, max(limit, 1) + 1) if number % size == 0)
