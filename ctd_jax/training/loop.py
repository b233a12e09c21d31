"""The training loop of one stage: bursts of steps for all seeds, validation between them, and each seed's best."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import jax
import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Interaction
from ctd_jax.training import resets
from ctd_jax.training.curves import Curves, as_columns
from ctd_jax.training.extension import Burst, Validation, named_values
from ctd_jax.training.patience import count_plateaus, is_flawless
from ctd_jax.training.plan import Plan
from ctd_jax.training.selection import Selected, chosen_loss, keep_better, rivals_the_best, selection_loss, where_seeds
from ctd_jax.training.state import (
    AgentStates,
    TrainState,
    concatenate,
    from_arrays,
    shape_difference,
    take,
    to_arrays,
    without_optimisers,
)
from ctd_jax.training.transcripts import messages_of


class StageLoop:
    """A stage in training. Between any two bursts it can be saved as a snapshot, and go on from there."""

    def __init__(self, plan: Plan, state: TrainState, best: Selected, curves: Mapping[str, PyTree]) -> None:
        self.plan, self.best, self.step, self.stops = plan, best, int(state.step[0]), plan.stops
        self.curves = Curves(self.stops, curves.get("curves", {}), curves.get("sums", {}))
        self._burst, self._placement = plan.burst, plan.trainer.placement
        self._state, self._plateaus = self._placement.scatter(state), self._count_plateaus()

    @classmethod
    def start(cls, plan: Plan, pairs: Sequence[AgentStates], diverged: np.ndarray | bool = False) -> Self:
        """Starts from a pair for each member of the population. That state is itself a candidate for the best."""
        state, count = plan.initial_state(*pairs), len(plan.trainer.seeds)
        loss = np.full(count, np.inf, "f")
        first = Selected(without_optimisers(state.agents), np.zeros(count, np.int32), loss, np.full(count, diverged))
        loop = cls(plan, state, first, {})
        loop._validate()
        return loop

    @classmethod
    def resume(cls, plan: Plan, snapshot: Mapping[str, PyTree]) -> Self:
        stored, like = snapshot["state"], plan.initial_state(plan.trainer.blank_agents()).agents
        if difference := shape_difference(stored["owners"], to_arrays(like)):
            raise UserError(
                f"The snapshot of the stage {plan.stage.name} does not fit its agents and optimisers: {difference}. "
                "Restore the code that the run began with, or give a new --workdir."
            )
        if any(column.shape[1] != len(plan.stops) for column in snapshot["curves"].values()):
            raise UserError(
                f"The snapshot of the stage {plan.stage.name} has another number of validations. "
                "Restore the code that the run began with, or give a new --workdir."
            )
        agents = jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(from_arrays(stored["owners"])))
        state = TrainState(agents, stored["step"], stored["key"])
        return cls(plan, state, Selected.from_arrays(snapshot["best"]), snapshot)

    @property
    def done(self) -> bool:
        return self.step == self.plan.stage.steps or bool((self.best.diverged | self._stopped).all())

    def advance(self) -> int:
        """Trains for one burst, validates if that is due, and returns the number of steps."""
        stage = self.plan.stage
        if members := resets.due(stage.members, stage.freeze, self.step):
            self._set_agents(resets.renewed(self.plan, self._placement.gather(self._state), members))
        steps = self._burst - self.step % self._burst  # A snapshot may have been taken with bursts of another length.
        self._state, metrics = self.plan.train(self._state, steps, self._plateaus > 0, ~is_flawless(self.best.loss))
        self.step += steps
        self.curves.add(metrics)
        if stage.extensions:
            self._call_back(steps)
        if self.step in self.stops:
            self._validate()
        return steps

    def snapshot(self) -> dict[str, PyTree]:
        """Returns host arrays, each with a leading seed axis."""
        state = self._placement.gather(self._state)
        stored = {"owners": to_arrays(state.agents), "step": state.step, "key": state.key}
        return {"state": stored, "best": self.best.to_arrays(), "curves": self.curves.columns, "sums": self.curves.sums}

    def lines(self, rows: slice = slice(None)) -> Iterator[dict[str, object]]:
        """Yields a line of the curves for each validation so far of each seed in `rows`."""
        return self.curves.lines(self.step, self.plan.trainer.seeds, rows)

    def _set_agents(self, agents: AgentStates) -> None:
        self._state = self._state._replace(agents=self._placement.scatter(agents))

    def _call_back(self, steps: int) -> None:
        plan, stage = self.plan, self.plan.stage

        def fresh() -> AgentStates:
            streams = (stage.reset_stream(self.step, member) for member in range(max(stage.members.sizes)))
            return plan.initial_state(*map(plan.new_agents, streams)).agents

        agents = self._placement.gather(self._state.agents)
        burst = Burst(stage.name, self.step, steps, plan.trainer.seeds, fresh)
        for extension in stage.extensions:
            if (changed := extension.between_bursts(agents, burst)) is not None:
                _check_alike(changed, agents, type(extension).__name__)
                agents = jax.tree.map(lambda new, old: np.asarray(new, old.dtype), changed, agents)
        self._set_agents(agents)

    def _validate(self) -> None:
        """Plays the validation rounds with the fewest pairs that include every member."""
        plan, select_by = self.plan, self.plan.stage.select_by
        candidate = self.best._replace(agents=self._placement.gather(without_optimisers(self._state.agents)))
        members = range(max(plan.stage.members.sizes))
        pairs = [plan.trainer.play(plan.validation, candidate.pair(member, member)) for member in members]
        played = concatenate(pairs, axis=1)
        values = [("task_loss", played.task_loss), ("channel_loss", played.channel_loss), *played.values.items()]
        values += [] if played.correct is None else [("acc", played.correct)]
        with np.errstate(invalid="ignore", over="ignore"):  # A diverged seed is reported, not warned about.
            loss = selection_loss(played, select_by)
            means = [(name, rounds.mean(axis=1)) for name, rounds in values]
        self.curves.mark(self.step, as_columns([*means, *self._logged(candidate.pair(), pairs[0])]))

        qualified = self._qualified(rounds=pairs[0].task_loss.shape[1])
        held = qualified[np.arange(len(loss)), np.searchsorted(self.stops, self.best.step)]
        held = held & ~is_flawless(loss) if plan.stage.patience else held
        better = keep_better(self.best, candidate.agents, self.step, loss, held, qualified[:, -1])
        self.best, self._plateaus = where_seeds(self._stopped, self.best, better), self._count_plateaus()

    @property
    def _stopped(self) -> np.ndarray:
        """Such a seed trains on beside the others but keeps its state, so its outcome does not depend on them."""
        return self._plateaus > bool(self.plan.stage.final_decay)

    def _count_plateaus(self) -> np.ndarray:
        columns, stage = self.curves.columns, self.plan.stage
        if not columns:
            return np.zeros(len(self.best.step), int)
        losses = chosen_loss(columns["validation_task_loss"], columns["validation_channel_loss"], stage.select_by)
        return count_plateaus(losses, [stop for stop in self.stops if stop <= self.step], stage.patience)

    def _qualified(self, rounds: int) -> np.ndarray:
        """Marks the `[seeds, validations so far]` states among which the lowest loss wins."""
        select_by, done = self.plan.stage.select_by, self.stops.index(self.step) + 1
        judges = {"accuracy": ("validation_acc_binary", "validation_acc"), "ranking": ("validation_acc",)}
        for column in judges.get(select_by or "", ()):
            if column in self.curves.columns:
                return rivals_the_best(np.nan_to_num(self.curves.columns[column][:, :done]), rounds)
        qualified = np.full((len(self.best.step), done), True)
        qualified[:, :-1] = select_by != "last"
        return qualified

    def _logged(self, pair: AgentStates, played: Interaction) -> Iterator[tuple[str, np.ndarray]]:
        """Yields what the extensions log of a validation, for each seed that has not diverged."""
        stage, trainer = self.plan.stage, self.plan.trainer
        columns: dict[tuple[int, str], np.ndarray] = collections.defaultdict(
            lambda: np.full(len(trainer.seeds), np.nan)
        )
        for row in np.flatnonzero(~self.best.diverged).tolist() if stage.extensions else ():
            interaction = take(played, row)
            messages, phrases = messages_of(interaction, trainer.agents), self.plan.validation.phrases(interaction, row)
            correct = None if interaction.correct is None else interaction.correct.tolist()
            seen = Validation(stage.name, self.step, trainer.seeds[row], take(pair, row), messages, phrases, correct)
            for number, extension in enumerate(stage.extensions):
                for name, value in named_values(extension.validate(seen), extension, "validate"):
                    columns[number, name][row] = np.nan if value is None else np.mean(value)
        return ((name, values) for (_, name), values in columns.items())


def _check_alike(changed: AgentStates, before: AgentStates, name: str) -> None:
    if not isinstance(changed, AgentStates) or len({jax.tree.structure(changed), jax.tree.structure(before)}) > 1:
        raise UserError(f"{name}.between_bursts must return None, or owners with the same parts as those it was given.")
    if difference := shape_difference(jax.tree.map(np.asarray, changed), before, places=("now", "before")):
        raise UserError(f"{name}.between_bursts changed a shape: {difference}.")
