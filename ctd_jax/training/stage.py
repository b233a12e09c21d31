"""A stage: everything needed to train and score a game on single-concept rounds or on composite ones."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ctd_jax.games import Game
from ctd_jax.games.deck import Deck, balanced, make_deck
from ctd_jax.games.protocol import FixedRounds, fixed_rounds
from ctd_jax.games.rounds import draw_pooled_rounds, draw_private_rounds
from ctd_jax.settings import Settings
from ctd_jax.training.devices import local_memory
from ctd_jax.training.evaluation import Examiner, Played, block_size
from ctd_jax.training.placement import Placement
from ctd_jax.training.step import Learner, Schedule, State, Supplies, Tuning, seed_keys
from ctd_jax.worlds import World

MEMORY_SHARE = 0.5  # Of the devices' memory, what the seeds in training may take.
STATE_COPIES = 6  # Variables, their gradients and Adam's two moments, and room to update them.


class Stage:
    """Building a stage checks it and compiles nothing. Programs compile on first use.

    `runs` differ only in their tuning. Their seeds follow one another along the seed axis.
    """

    def __init__(self, runs: Sequence[Settings], world: World, game: Game, composite: bool) -> None:
        self.settings = settings = runs[0]
        self.world, self.seeds = world, settings.seeds * len(runs)
        recipes = [run.compose if composite else run.decompose for run in runs]
        tunings = [
            Tuning(recipe.learning_rate, run.channel.beta1, run.channel.beta2, run.channel.temperature)
            for run, recipe in zip(runs, recipes, strict=True)
        ]
        self.tuning = Tuning(*np.array(tunings, np.float32).repeat(settings.num_seeds, axis=0).T)
        recipe = recipes[0]
        self.cast = cast = game.cast(recipe.targets, settings.game.distractors)
        self.decks = {
            split: make_deck(world, composite, split, settings.data)
            for split in dict.fromkeys(("train", "validation", settings.evaluation.split))
        }
        self._scored_deck = self.decks[settings.evaluation.split]
        if composite and settings.evaluation.all_phrases:
            self._scored_deck = make_deck(world, composite, settings.evaluation.split, settings.data, all_phrases=True)
        if settings.training.balanced and settings.training.pooled and not composite:
            self.decks["train"] = balanced(self.decks["train"])
        length = game.channel.message_length(world.phrase_length) if composite else 1
        game.channel.check_length(length)

        batch: dict[str, Any] = {"cast": cast, "rounds": recipe.rounds, "style_size": world.stimuli.style_size}
        draw: Any = functools.partial(draw_private_rounds, **batch)
        self.images_per_step = recipe.rounds * sum(cast[:4])
        if settings.training.pooled:
            sender_pool = recipe.rounds * cast.sender_targets if self.decks["train"].mixed else recipe.sender_pool
            draw = functools.partial(draw_pooled_rounds, **batch, pools=(sender_pool, recipe.receiver_pool))
            self.images_per_step = sender_pool + recipe.receiver_pool
        self.learner = Learner(game, length, draw, settings.training)
        self._trainers: dict[int, Callable[[Any, Any], Any]] = {}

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
        if steps not in self._trainers:
            train = functools.partial(self.learner.train, steps=steps)
            self._trainers[steps] = self.placement.over_seeds(train, donate=True)
        own, supplies = (state, self.placement.scatter(tuning)), Supplies(*self._on_device, schedule)
        (state, _), losses = self._trainers[steps](own, supplies)
        return state, self.placement.gather(losses)

    def play(self, variables: Any, rounds: FixedRounds) -> Played:
        return self._examiner.play((variables, self.placement.scatter(self.tuning)), self._on_device[0], rounds)

    @functools.cached_property
    def validation_rounds(self) -> FixedRounds:
        return self._fixed_rounds(self.decks["validation"], "validation", self.settings.evaluation.validation_rounds)

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        """The rounds that results report, with uniform distractors and with hard ones."""
        split, count = self.settings.evaluation.split, self.settings.evaluation.rounds
        draw = functools.partial(self._fixed_rounds, self._scored_deck, split, count)
        return draw(), draw(hard=True)

    @functools.cached_property
    def _forward_pass(self) -> tuple[Any, Any]:
        supplies = Supplies(self.world.stimuli, self.decks["train"], Schedule(0, 0.0))
        return jax.make_jaxpr(self.learner.initial_variables, return_shape=True)(np.zeros(2, np.uint32), supplies)

    @functools.cached_property
    def _examiner(self) -> Examiner:
        cast = self.cast
        block = block_size(math.prod(self.world.input_shape) * (sum(cast[:2]) + 1 + cast.receiver_distractors))
        return Examiner(self.learner.game, self.learner.length, cast.sender_targets, block, self.placement)

    @functools.cached_property
    def _on_device(self) -> tuple[Any, Any]:
        return self.placement.share((self.world.stimuli, self.decks["train"]))

    def _fixed_rounds(self, deck: Deck, split: str, count: int, hard: bool = False) -> FixedRounds:
        style_size, seed = self.world.stimuli.style_size, self.settings.data.seed
        return fixed_rounds(deck, self.cast, split, count, style_size, seed, hard)
