"""The training loop: bursts of steps for all seeds, validation between them, and each seed's best state."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.runs.checkpoints import shape_difference
from ctd_jax.training import resets
from ctd_jax.training.curves import Curves, as_columns, named_values
from ctd_jax.training.extension import Burst, Validation, overriding
from ctd_jax.training.played import Played
from ctd_jax.training.selection import Selected, keep_better, rivals_the_best, selection_loss
from ctd_jax.training.stage import Stage, member_stream
from ctd_jax.training.state import Owners, State, from_arrays, lone_pair, take, to_arrays, without_optimisers
from ctd_jax.training.step import Hyperparameters
from ctd_jax.training.trainer import Trainer

MAX_BURST = 50
BURST_BYTES = 4 * 10**9  # Heavy steps go in shorter bursts, so that a signal is answered in seconds.


class Plan(NamedTuple):
    """A stage, with what draws its rounds and with each seed's hyperparameters."""

    stage: Stage
    trainer: Trainer
    hyperparameters: Hyperparameters

    @classmethod
    def of(cls, trainer: Trainer, *stages: Stage) -> "Plan":
        """Takes one stage for all runs, or one for each, which differ only in their learning rates."""
        rates = np.array([stage.learning_rate for stage in stages], np.float32).repeat(
            len(trainer.seeds) // len(stages)
        )
        temperatures = trainer.hyperparameters.temperature * np.float32(stages[0].temperature_factor)
        return cls(stages[0], trainer, trainer.hyperparameters._replace(learning_rate=rates, temperature=temperatures))

    def burst(self, steps: int) -> int:
        """Returns how many steps one call takes, on the way to a multiple of `steps`."""
        return _largest_divisor(steps, min(MAX_BURST, BURST_BYTES // self.trainer.step_bytes))

    @property
    def stops(self) -> list[int]:
        """The steps that are validated."""
        return _validation_steps(self.stage.steps, self.stage.validations)

    @property
    def steps_per_call(self) -> int:
        """The one length of burst that reaches every stop and every reset."""
        intervals = self.trainer.population_of(self.stage).reset_intervals.values()
        return self.burst(math.gcd(*self.stops, *(own for own in intervals if own < self.stage.steps)))

    @property
    def members(self) -> list["Plan"]:
        """The plan with the stream of new weights of each member in turn. A sender and a receiver share a number."""
        stage, count = self.stage, max(self.trainer.population_of(self.stage).sizes)
        streams = ((member_stream(stage.weight_stream, member), stage.round_stream) for member in range(count))
        return [self._replace(stage=dataclasses.replace(stage, streams=own)) for own in streams]

    def compile_ahead(self, rehearse: Callable[..., None]) -> None:
        """Sets the stage's programs compiling, given what `compiling_ahead` yields."""
        stage, trainer, hyperparameters = self
        if not stage.start:
            rehearse(trainer.initial_variables)
        state = trainer.initial_state(stage, variables := trainer.blank_variables())
        if stage.steps:
            rehearse(trainer.train, stage, trainer.placement.scatter(state), hyperparameters, self.steps_per_call)
        rehearse(trainer.validate, trainer.placement.scatter(variables))


class Trained(NamedTuple):
    """What a stage came to: each seed's best state, the steps that were validated, and `[seeds, stops]` curves."""

    best: Selected
    stops: list[int]
    curves: dict[str, np.ndarray]


class Fit:
    """A stage in training. Between any two bursts it can be saved as a snapshot, and go on from there."""

    def __init__(self, plan: Plan, state: State, best: Selected, curves: Mapping[str, Any]) -> None:
        self._plan, self.best, self.step = plan, best, int(state.step[0])
        self.stops = plan.stops
        self.curves = Curves(self.stops, curves.get("curves", {}), curves.get("sums", {}))
        self._burst = plan.steps_per_call
        self._state = plan.trainer.placement.scatter(state)

    @classmethod
    def start(
        cls, plan: Plan, variables: PyTree, diverged: np.ndarray | bool = False, others: Sequence[PyTree] = ()
    ) -> "Fit":
        """Starts from every seed's Flax variables, which are themselves a candidate. `others` are further members'."""
        state, count = plan.trainer.initial_state(plan.stage, variables, *others), len(plan.trainer.seeds)
        owners, loss = without_optimisers(state.owners), np.full(count, np.inf, "f")
        fit = cls(plan, state, Selected(owners, np.zeros(count, np.int32), loss, np.full(count, diverged)), {})
        fit._validate()
        return fit

    @classmethod
    def resume(cls, plan: Plan, snapshot: Mapping[str, Any]) -> "Fit":
        stored = snapshot["state"]
        like = plan.trainer.initial_state(plan.stage, plan.trainer.blank_variables()).owners
        if difference := shape_difference(stored["owners"], to_arrays(like)):
            raise UserError(
                f"The snapshot of the stage {plan.stage.name} does not fit its agents and optimisers: {difference}. "
                "Restore the code that the run began with, or give a new --workdir."
            )
        owners = jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(from_arrays(stored["owners"])))
        return cls(plan, State(owners, stored["step"], stored["key"]), Selected.from_arrays(snapshot["best"]), snapshot)

    @property
    def done(self) -> bool:
        return self.step == self._plan.stage.steps or bool(self.best.diverged.all())

    def advance(self) -> int:
        """Trains for one burst, validates if that is due, and returns the number of steps."""
        stage, trainer, hyperparameters = self._plan
        if members := resets.due(trainer.population_of(stage), stage.freeze, self.step):
            owners = resets.renewed(trainer, stage, trainer.placement.gather(self._state), hyperparameters, members)
            self._state = self._state._replace(owners=trainer.placement.scatter(owners))
        self._state, logs = trainer.train(stage, self._state, hyperparameters, self._burst)
        self.step += self._burst
        self.curves.add(logs)
        self._call_back()
        if self.step in self.stops:
            self._validate()
        return self._burst

    def finished(self) -> Trained:
        return Trained(self.best, self.stops, self.curves.columns)

    def snapshot(self) -> dict[str, Any]:
        """Returns host arrays, each with a leading seed axis."""
        state = self._plan.trainer.placement.gather(self._state)
        stored = {"owners": to_arrays(state.owners), "step": state.step, "key": state.key}
        return {"state": stored, "best": self.best.to_arrays(), "curves": self.curves.columns, "sums": self.curves.sums}

    def lines(self, rows: slice) -> Iterator[dict[str, Any]]:
        """Yields a line of the curves for each validation so far of each seed in `rows`."""
        return self.curves.lines(self.step, self._plan.trainer.seeds, rows)

    def _call_back(self) -> None:
        stage, trainer, _ = self._plan

        def fresh() -> Owners:
            streams = (stage.reset_stream(self.step, n) for n in range(len(self._plan.members)))
            return trainer.initial_state(stage, *map(trainer.initial_variables, streams)).owners

        for extension in overriding(stage.extensions, "between_bursts"):
            owners = trainer.placement.gather(self._state.owners)
            changed = extension.between_bursts(owners, Burst(stage.name, self.step, self._burst, trainer.seeds, fresh))
            if changed is not None:
                _check_alike(changed, self._state.owners, len(trainer.seeds), type(extension).__name__)
                owners = jax.tree.map(lambda new, old: np.asarray(new, old.dtype), changed, self._state.owners)
            self._state = self._state._replace(owners=trainer.placement.scatter(owners))

    def _validate(self) -> None:
        trainer, select_by = self._plan.trainer, self._plan.trainer.settings.training.select_by
        owners = trainer.placement.gather(without_optimisers(self._state.owners))
        with np.errstate(invalid="ignore", over="ignore"):  # A diverged seed is reported, not warned about.
            pairs = self._pairs(owners)
            played = jax.tree.map(lambda *own: np.concatenate(own, axis=1), *pairs)
            loss = selection_loss(played, select_by)
            values = {"task_loss": played.task_loss, "channel_loss": played.channel_loss, "acc": played.correct}
            if trainer.learner.game.labels_candidates:
                values["acc_binary"] = played.binary
            means = {name: own.mean(axis=1) for name, own in (values | (played.marks or {})).items()}
        self.curves.mark(self.step, as_columns([*means.items(), *self._extended(owners, pairs[0])]))
        qualified = np.full((len(loss), done := self.stops.index(self.step) + 1), True)
        if select_by in ("accuracy", "ranking"):
            binary = select_by == "accuracy" and "acc_binary" in means  # It is what such a game reports.
            accuracies = self.curves.columns["validation_acc_binary" if binary else "validation_acc"][:, :done]
            qualified = rivals_the_best(np.nan_to_num(accuracies), pairs[0].correct.shape[1])
        qualified[:, :-1] &= select_by != "last"
        held = qualified[np.arange(len(loss)), np.searchsorted(self.stops, self.best.step)]
        self.best = keep_better(self.best, owners, self.step, loss, held, qualified[:, -1])

    def _pairs(self, owners: Owners) -> list[Played]:
        """Plays the validation rounds with the fewest pairs that include every member."""
        trainer, candidate = self._plan.trainer, self.best._replace(owners=owners)
        members = range(max(trainer.population_of(self._plan.stage).sizes))
        return [trainer.validate(trainer.placement.scatter(candidate.variables_of(own, own))) for own in members]

    def _extended(self, owners: Owners, played: Played) -> Iterator[tuple[str, np.ndarray]]:
        """Yields what the extensions log of a validation, for each seed that has not diverged."""
        stage, trainer, _ = self._plan
        for extension in overriding(stage.extensions, "validate"):
            columns: dict[str, np.ndarray] = collections.defaultdict(lambda: np.full(len(trainer.seeds), np.nan))
            pair = lone_pair(owners)
            for row in np.flatnonzero(~self.best.diverged).tolist():
                own, phrases = take(played, row), trainer.validation_phrases_of(row)
                messages = own.messages if trainer.learner.game.channel.has_words else None
                seen = Validation(
                    stage.name, self.step, trainer.seeds[row], take(pair, row), messages, phrases, own.correct.tolist()
                )
                for name, value in named_values(extension.validate(seen), extension, "validate"):
                    columns[name][row] = np.nan if value is None else np.mean(value)
            yield from columns.items()


def _check_alike(changed: Owners, owners: Owners, seeds: int, name: str) -> None:
    if not isinstance(changed, Owners) or len({jax.tree.structure(changed), jax.tree.structure(owners)}) > 1:
        raise UserError(f"{name}.between_bursts must return None, or owners with the same parts as those it was given.")
    wanted = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((seeds, *leaf.shape[1:]), leaf.dtype), owners)
    if difference := shape_difference(jax.tree.map(np.asarray, changed), wanted, places=("now", "before")):
        raise UserError(f"{name}.between_bursts changed a shape: {difference}.")


def _validation_steps(steps: int, validations: int) -> list[int]:
    """Spreads the validations evenly, on multiples of one length of burst, so that one program serves them all."""
    burst = _largest_divisor(steps, min(MAX_BURST, steps // validations))
    return sorted({burst * math.ceil(steps // burst * done / validations) for done in range(validations + 1)})


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, max(limit, 1) + 1) if number % size == 0)
