"""What the loop trains: a learner and its data, for every seed at once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ctd_jax.settings import TUNABLE_IN_CHANNEL, Settings
from ctd_jax.training.devices import local_memory
from ctd_jax.training.evaluation import Played
from ctd_jax.training.placement import Placement
from ctd_jax.training.step import Learner, Schedule, State, Supplies, Tuning, seed_keys

MEMORY_SHARE = 0.5  # Of the devices' memory, what the seeds in training may take.
STATE_COPIES = 6  # Variables, their gradients and Adam's two moments, and room to update them.


class Trainer:
    """A subclass sets the three attributes and plays validation rounds. Programs compile on first use.

    `runs` differ only in their tuning. Their seeds follow one another along the seed axis.
    """

    learner: Learner
    data: tuple[Any, Any]  # The `stimuli` and the `deck` of `Supplies`, on the host.
    images_per_step: int  # Or another measure of a step's work, for the time left.

    def __init__(self, runs: Sequence[Settings], composite: bool) -> None:
        self.settings = settings = runs[0]
        self.seeds = settings.seeds * len(runs)
        recipes = [run.compose if composite else run.decompose for run in runs]
        tunings = [
            Tuning(recipe.learning_rate, **{key: getattr(run.channel, key) for key in TUNABLE_IN_CHANNEL})
            for run, recipe in zip(runs, recipes, strict=True)
        ]
        self.tuning = Tuning(*np.array(tunings, np.float32).repeat(settings.num_seeds, axis=0).T)
        self.recipe = recipes[0]
        self._programs: dict[int, Callable[[Any, Any], Any]] = {}

    def validate(self, variables: Any) -> Played:
        """Plays the validation rounds with variables that are on the devices."""
        raise NotImplementedError

    @property
    def variable_shapes(self) -> Any:
        """One seed's variables as shapes."""
        return self._forward_pass[1]

    @functools.cached_property
    def step_bytes(self) -> int:
        """Estimates from above the memory that one seed needs, as every value of a forward pass and its state."""
        values = [value.aval for equation in self._forward_pass[0].eqns for value in equation.outvars]
        values += jax.tree.leaves(self.variable_shapes) * STATE_COPIES
        return sum(value.size * value.dtype.itemsize for value in values)

    @functools.cached_property
    def placement(self) -> Placement:
        training = self.settings.training
        at_once = training.seeds_at_once or max(1, int(MEMORY_SHARE * local_memory() / self.step_bytes))
        return Placement(len(self.seeds), training.seed_batching, at_once)

    def initial_variables(self) -> Any:
        """Returns every seed's untrained variables, on the host."""
        keys = self.placement.scatter(seed_keys(self.seeds, stream=0))
        program = self.placement.over_seeds(self.learner.initial_variables)
        return self.placement.gather(program(keys, Supplies(*self._on_device, Schedule(0, 0.0))))

    def train(self, state: State, schedule: Schedule, tuning: Tuning, steps: int) -> tuple[State, np.ndarray]:
        """Advances every seed by `steps`, consuming `state`. Also returns `[seeds, steps, 2]` losses."""
        if steps not in self._programs:
            train = functools.partial(self.learner.train, steps=steps)
            self._programs[steps] = self.placement.over_seeds(train, donate=True)
        own, supplies = (state, self.placement.scatter(tuning)), Supplies(*self._on_device, schedule)
        (state, _), losses = self._programs[steps](own, supplies)
        return state, self.placement.gather(losses)

    @functools.cached_property
    def _forward_pass(self) -> tuple[Any, Any]:
        supplies = Supplies(*self.data, Schedule(0, 0.0))
        return jax.make_jaxpr(self.learner.initial_variables, return_shape=True)(np.zeros(2, np.uint32), supplies)

    @functools.cached_property
    def _on_device(self) -> tuple[Any, Any]:
        return self.placement.share(self.data)
