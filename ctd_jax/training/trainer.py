"""One kind of rounds: a learner and its data, compiled for every seed at once."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence

import jax
import numpy as np

from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings import TUNABLE_IN_CHANNEL, PopulationSettings, Settings, StageSettings
from ctd_jax.training.devices import local_memory
from ctd_jax.training.extension import overriding
from ctd_jax.training.lesson import take_lesson
from ctd_jax.training.placement import Placement
from ctd_jax.training.played import Played
from ctd_jax.training.population import PopulationLearner
from ctd_jax.training.programs import ONCE, PLAIN, Flags
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import (
    Owner,
    Owners,
    State,
    pair_of,
    seed_keys,
    sizes_of,
    split,
    stack_members,
    without_optimisers,
)
from ctd_jax.training.step import Hyperparameters, Learner, Schedule, StepInputs

MEMORY_SHARE = 0.5  # Of the devices' memory, what the seeds in training may take.
STATE_COPIES = 6  # Variables, their gradients and Adam's two moments, and room to update them.


class Trainer:
    """A subclass sets the three attributes and plays validation rounds. Programs compile on first use.

    `runs` differ only in their hyperparameters. Their seeds follow one another along the seed axis.
    """

    learner: Learner
    data: tuple[PyTree, PyTree]  # The `stimuli` and the `sampler` of `StepInputs`, on the host.
    images_per_step: int  # Or another measure of a step's work, for the time left.
    cpu_flags: Flags = PLAIN

    def __init__(self, runs: Sequence[Settings], composite: bool, batch: StageSettings | None = None) -> None:
        self.settings = settings = runs[0]
        self.seeds = settings.seeds * len(runs)
        recipes = [run.compose if composite else run.decompose for run in runs]
        values = [
            Hyperparameters(recipe.learning_rate, **{key: getattr(run.channel, key) for key in TUNABLE_IN_CHANNEL})
            for run, recipe in zip(runs, recipes, strict=True)
        ]
        self.hyperparameters = Hyperparameters(*np.array(values, np.float32).repeat(settings.num_seeds, axis=0).T)
        self.recipe = batch or recipes[0]
        self._programs: dict[Hashable, Callable[[PyTree, PyTree], PyTree]] = {}

    @property
    def tuning(self) -> Hyperparameters:
        """The earlier name of `hyperparameters`."""
        return self.hyperparameters

    def validate(self, variables: PyTree) -> Played:
        """Plays the validation rounds with Flax variables that are on the devices."""
        raise NotImplementedError

    def validation_phrases(self) -> list[list[str]] | None:
        """Returns the concepts of each validation round, where a round has one message about one phrase."""
        return None

    def validation_phrases_of(self, row: int) -> list[list[str]] | None:
        """Is `validation_phrases` for the seed in this row. Seeds that found their own concepts differ in it."""
        return self.validation_phrases()

    @property
    def variable_shapes(self) -> PyTree:
        """One seed's Flax variables as shapes."""
        return self._forward_pass[1]

    @functools.cached_property
    def step_bytes(self) -> int:
        """Estimates from above the memory that one seed needs, as every value of a forward pass and its state."""
        values = [value.aval for equation in self._forward_pass[0].eqns for value in equation.outvars]
        values += jax.tree.leaves(self.variable_shapes) * STATE_COPIES * max(self.settings.population.sizes)
        return sum(value.size * value.dtype.itemsize for value in values)

    @functools.cached_property
    def placement(self) -> Placement:
        training = self.settings.training
        at_once = training.seeds_at_once or max(1, int(MEMORY_SHARE * local_memory() / self.step_bytes))
        return Placement(len(self.seeds), training.seed_batching, at_once, self.cpu_flags, training.deterministic)

    def population_of(self, stage: Stage) -> PopulationSettings:
        return stage.population or self.settings.population

    def learner_of(self, stage: Stage) -> Learner:
        compiled, population = overriding(stage.extensions, "losses", "measure"), self.population_of(stage)
        lone = dataclasses.replace(self.learner, freeze=stage.freeze, optimisers=stage.optimisers, extensions=compiled)
        return lone if population.sizes == (1, 1) else PopulationLearner(**vars(lone), population=population)

    def keys(self, stream: int) -> np.ndarray:
        """Returns every seed's key data for one stream of new weights or of rounds."""
        return seed_keys(self.seeds, stream)

    def initial_variables(self, stream: int = 0) -> PyTree:
        """Returns every seed's untrained Flax variables, on the host."""
        keys = self.placement.scatter(self.keys(stream))
        return self.placement.gather(self._initialise(keys, StepInputs(*self._on_device, Schedule(0, 0.0))))

    def blank_variables(self) -> PyTree:
        """Returns zeros in the shape of every seed's Flax variables, on the host."""
        return jax.tree.map(lambda leaf: np.zeros((len(self.seeds), *leaf.shape), leaf.dtype), self.variable_shapes)

    def initial_state(self, stage: Stage, variables: PyTree, *others: PyTree) -> State:
        """Returns, on the host, every seed's state at the start of a stage: fresh optimisers and its own key.

        `others` are the Flax variables of a population's further members. Without them, all start alike.
        """
        pairs = [self._with_optimisers(stage, split(own, self.learner.game.owner_of)) for own in (variables, *others)]
        owners = stack_members(pairs, self.population_of(stage).sizes)
        return State(owners, np.zeros(len(self.seeds), np.int32), self.keys(stage.round_stream))

    def with_new_optimisers(self, stage: Stage, owners: Owners) -> Owners:
        """Takes all seeds' members, on the host."""
        sizes = sizes_of(owners)
        pairs = [pair_of(owners, member % sizes[0], member % sizes[1]) for member in range(max(sizes))]
        return stack_members([self._with_optimisers(stage, pair) for pair in pairs], self.population_of(stage).sizes)

    def lesson(self, stage: Stage, teacher: State, pupil: Owner, hyperparameters: Hyperparameters) -> Owner:
        """Returns every seed's new sender after `population.lesson_steps`. Arrays are on the host."""
        population = self.population_of(stage)
        lesson = functools.partial(
            take_lesson, self.learner_of(stage), population.lesson_steps, population.lesson_rounds
        )
        program = self._program(("lesson", self._kind(stage)), lesson)
        own = self.placement.scatter((teacher, pupil, hyperparameters))
        return self.placement.gather(program(own, self._inputs(stage)))

    def train(
        self, stage: Stage, state: State, hyperparameters: Hyperparameters, steps: int
    ) -> tuple[State, dict[str, np.ndarray]]:
        """Advances every seed by `steps`, consuming `state`. Also returns `[seeds, steps]` losses and logged values."""
        train = functools.partial(self.learner_of(stage).train, steps=steps)
        program = self._program((steps, self._kind(stage)), train, donate=True)
        (state, _), logs = program((state, self.placement.scatter(hyperparameters)), self._inputs(stage))
        return state, self.placement.gather(logs)

    def _kind(self, stage: Stage) -> Hashable:
        """Stages that learn alike share their programs."""
        extensions = tuple(map(id, self.learner_of(stage).extensions))
        return frozenset(stage.freeze), tuple(stage.optimisers.items()), extensions, self.population_of(stage)

    def _program(self, kind: Hashable, function: Callable[..., PyTree], donate: bool = False) -> Callable[..., PyTree]:
        if kind not in self._programs:
            self._programs[kind] = self._over_seeds(function, donate)
        return self._programs[kind]

    def _over_seeds(
        self, function: Callable[..., PyTree], donate: bool = False, flags: Flags | None = None
    ) -> Callable[..., PyTree]:
        """Compiles a function of one seed's values and the `StepInputs`."""
        return self.placement.over_seeds(function, donate, flags)

    def _inputs(self, stage: Stage) -> StepInputs:
        return StepInputs(*self._on_device, Schedule(int(stage.steps), float(stage.continuous_share)))

    def _with_optimisers(self, stage: Stage, pair: Owners) -> Owners:
        pair, begin = without_optimisers(pair), self.learner_of(stage).initial_optimisers
        if stage.optimisers:
            program = self._program(("begin", self._kind(stage)), lambda owners, _: begin(owners))
            states = self.placement.gather(program(self.placement.scatter(pair), self._inputs(stage)))
        else:  # Adam begins at zero, which needs no compiling.
            states = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(jax.vmap(begin), pair))
        return Owners(*(owner._replace(optimiser=own) for owner, own in zip(pair, states, strict=True)))

    @functools.cached_property
    def _initialise(self) -> Callable[[PyTree, PyTree], PyTree]:
        return self._over_seeds(self.learner.initial_variables, flags=ONCE)

    @functools.cached_property
    def _forward_pass(self) -> tuple[PyTree, PyTree]:
        inputs = StepInputs(*self.data, Schedule(0, 0.0))
        return jax.make_jaxpr(self.learner.initial_variables, return_shape=True)(np.zeros(2, np.uint32), inputs)

    @functools.cached_property
    def _on_device(self) -> tuple[PyTree, PyTree]:
        return self.placement.share(self.data)
