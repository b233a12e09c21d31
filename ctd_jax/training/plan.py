"""A stage made ready to train: its trainer, its validation rounds, and its compiled bursts of steps."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Hashable

import jax
import jax.numpy as jnp
import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings.validation import check_names
from ctd_jax.training import binding
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.hyperparameters import Hyperparameters
from ctd_jax.training.imitation import take_lesson
from ctd_jax.training.optimisers import optimiser_of
from ctd_jax.training.patience import FINAL_RATE
from ctd_jax.training.population import train_population
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import (
    PAIRED,
    AgentState,
    AgentStates,
    TrainState,
    pair_of,
    stack_members,
    with_members,
    without_optimisers,
)
from ctd_jax.training.step import Metrics, step_context, train_step
from ctd_jax.training.trainer import Trainer

MAX_BURST = 50
BURST_BYTES = 4 * 10**9  # On a CPU, heavy steps go in shorter bursts, so that a signal is answered in seconds.
# These are arguments of the program even where they are 0, so that more stages share one. The stage is part 2.
RATE, DECAY = ("2", "learning_rate"), ("2", "weight_decay")
SCHEDULE = ("2", "steps"), RATE, ("2", "continuous_share")


@dataclasses.dataclass(frozen=True)
class Plan:
    """Arrays that go in and come out are on the host and have a seed axis, except where a method says otherwise."""

    stage: Stage
    trainer: Trainer
    validation: EvaluationRounds

    def check(self) -> None:
        """Refuses a game that cannot be traced, and a stage that names agents who are not there."""
        stage, agents, shapes = self.stage, self.trainer.agents, self.trainer.shapes
        names, channels = binding.state_names(agents), binding.channels_of(agents)
        halves = [f"{agent}/{name}" for name, c in channels.items() for agent in dict.fromkeys((c.speaker, c.listener))]
        check_names(f"{stage.name}.reset", stage.reset, [*names, *halves])
        for key in ("freeze", "optimisers"):
            check_names(f"{stage.name}.{key}", getattr(stage, key), names)
            for name in getattr(stage, key):
                if not jax.tree.leaves(shapes[name]):
                    text = "warning: %s.%s names the %s, but that stage trains none."
                    text += " A channel's layers belong to its speaker and its listener." * (name in channels)
                    logging.getLogger(__name__).warning(text, stage.name, key, name)
        if (stage.members.sizes != (1, 1) or stage.members.reset_every) and not set(PAIRED) <= set(names):
            raise UserError(f"A population needs agents named sender and receiver, but these are {', '.join(names)}.")

    @property
    def stops(self) -> list[int]:
        """The steps that are validated. They lie on multiples of one length of burst, so one program serves all."""
        steps, validations = self.stage.steps, self.stage.validations
        burst = _largest_divisor(steps, min(MAX_BURST, steps // validations))
        return sorted({burst * math.ceil(steps // burst * done / validations) for done in range(validations + 1)})

    @property
    def burst(self) -> int:
        """The steps of one compiled call: the longest stretch that reaches every stop and every reset."""
        resets = [steps for steps in self.stage.members.reset_intervals.values() if steps < self.stage.steps]
        longest = BURST_BYTES // self.trainer.step_bytes if jax.default_backend() == "cpu" else MAX_BURST
        return _largest_divisor(math.gcd(*self.stops, *resets), min(MAX_BURST, longest))

    @functools.cached_property
    def hyperparameters(self) -> Hyperparameters:
        always = (*SCHEDULE, DECAY) if self.stage.final_decay else SCHEDULE
        return Hyperparameters.of(tuple(self.parts.values()), len(self.trainer.seeds), always)

    @functools.cached_property
    def parts(self) -> dict[str, PyTree]:
        """The keyword arguments of `train_step`."""
        stage = dataclasses.replace(self.stage, game=None, agents=None)
        return {"game": self.trainer.game, "agents": self.trainer.agents, "stage": stage}

    def keys(self, stream: int) -> np.ndarray:
        """Returns key data that depends on nothing but each seed and `stream`."""
        shared = self.stage.shared_seed
        seeds = [seed if shared is None else shared for seed in self.trainer.seeds]
        return np.array([np.random.SeedSequence([seed, stream]).generate_state(2) for seed in seeds])

    def new_agents(self, stream: int) -> AgentStates:
        """Returns one untrained pair for each seed."""
        return self.trainer.new_agents(self.keys(stream))

    def initial_state(self, *pairs: AgentStates) -> TrainState:
        """Returns the state at step 0, with fresh optimisers. A population takes its members from `pairs` in turn."""
        members = stack_members(list(map(self.with_optimisers, pairs)), self.stage.members.sizes)
        return TrainState(members, np.zeros(len(self.trainer.seeds), np.int32), self.keys(self.stage.round_stream))

    def with_optimisers(self, pair: AgentStates) -> AgentStates:
        stage, placement, pair = self.stage, self.trainer.placement, without_optimisers(pair)

        def begin(states: AgentStates, _: None = None) -> dict[str, PyTree]:
            learning = (name for name in states if name not in stage.freeze)
            return {name: optimiser_of(stage, name, jnp.zeros(())).init(states[name].params) for name in learning}

        if stage.optimisers:
            fresh = placement.gather(self.trainer.program(("begin", self._kind), begin)(placement.scatter(pair), None))
        else:  # Adam and Muon begin at zero, which needs no compiling.
            shapes = jax.eval_shape(jax.vmap(begin, axis_size=len(self.trainer.seeds)), pair)
            fresh = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return pair.map(lambda name, state: state._replace(optimiser=fresh.get(name, ())))

    def train(
        self, state: TrainState, steps: int, final: np.ndarray | bool = False, errs: np.ndarray | bool = True
    ) -> tuple[TrainState, dict[str, np.ndarray]]:
        """Advances a state that is on the devices, and consumes it. Also returns `[seeds, steps]` metrics.

        `final` marks the seeds that have reached a plateau. If the stage has a `final_decay` they slow down, and
        take that decay if their best state still `errs` on validation.
        """
        trainer, floats = self.trainer, self.hyperparameters
        if self.stage.final_decay:
            values, final = floats.values.copy(), np.broadcast_to(final, len(floats.values))
            values[final, floats.paths.index(RATE)] *= FINAL_RATE
            values[final & errs, floats.paths.index(DECAY)] = self.stage.final_decay
            floats = dataclasses.replace(floats, values=values)
        program = trainer.program((steps, self._kind), functools.partial(self._burst, steps), donate=True)
        (state, _), metrics = program((state, trainer.placement.scatter(floats)), trainer.on_device(trainer.data))
        return state, trainer.placement.gather(metrics)

    def teach(self, teacher: TrainState, pupil: AgentState) -> AgentState:
        """Returns each seed's new sender after its lesson from the sender of a lone pair."""

        def lesson(per_seed: tuple[TrainState, AgentState, Hyperparameters], data: PyTree) -> AgentState:
            state, pupil, hyperparameters = per_seed
            return take_lesson(state.agents, pupil, step_context(state, hyperparameters, data, **self.parts))

        trainer = self.trainer
        per_seed = trainer.placement.scatter((teacher, pupil, self.hyperparameters))
        taught = trainer.program(("lesson", self._kind), lesson)(per_seed, trainer.on_device(trainer.data))
        return trainer.placement.gather(taught)

    def compile_ahead(self, rehearse: Callable[..., None]) -> None:
        """Sets the stage's programs compiling, given what `compiling_ahead` yields."""
        trainer, blank, name = self.trainer, self.trainer.blank_agents(), self.stage.name
        if self.stage.steps:  # This takes longest.
            state = trainer.placement.scatter(self.initial_state(blank))
            rehearse(f"{name}: {self.burst} steps", self.train, state, self.burst)
        if not self.stage.start:
            rehearse(f"{name}: new agents", self.new_agents, 0)
        rehearse(f"{name}: validation", trainer.play, self.validation, blank)

    def _burst(self, steps: int, per_seed: tuple[TrainState, Hyperparameters], data: PyTree) -> tuple[PyTree, Metrics]:
        """Takes so many steps for one seed. The hyperparameters go back out, since they were donated too."""
        (state, hyperparameters), parts, population = per_seed, self.parts, self.stage.members
        if population.sizes != (1, 1):
            context_at = functools.partial(step_context, hyperparameters=hyperparameters, data=data, **parts)
            state, metrics = train_population(state, context_at, population.pairs_per_step, steps)
            return (state, hyperparameters), metrics
        state = state._replace(agents=pair_of(state.agents, axis=0))
        state, metrics = jax.lax.scan(lambda s, _: train_step(s, hyperparameters, data, **parts), state, length=steps)
        return (state._replace(agents=with_members(state.agents, axis=0)), hyperparameters), metrics

    @functools.cached_property
    def _kind(self) -> Hashable:
        """Stages that learn alike share their programs."""
        stage = self.stage
        learners = frozenset(stage.freeze), tuple(stage.optimisers.items()), stage.members
        return learners, stage.optimiser, stage.schedule, tuple(map(id, stage.extensions)), self.hyperparameters.paths


def _largest_divisor(number: int, limit: int) -> int:
    return max(size for size in range(1, max(limit, 1) + 1) if number % size == 0)
