"""A stage: everything needed to train and score a game on single-concept rounds or on composite ones."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ctd_jax.games import Game
from ctd_jax.games.deck import balanced, make_deck
from ctd_jax.games.protocol import FixedRounds, fixed_rounds
from ctd_jax.games.rounds import draw_pooled_rounds, draw_private_rounds
from ctd_jax.settings import Settings
from ctd_jax.training.evaluation import Examiner, Played, block_size
from ctd_jax.training.placement import Placement
from ctd_jax.training.step import Learner, Schedule, State, Supplies, seed_keys
from ctd_jax.worlds import Sightings, World


class Stage:
    """Building a stage checks it and compiles nothing. Programs compile on first use."""

    def __init__(self, settings: Settings, world: World, game: Game, placement: Placement, composite: bool) -> None:
        self.settings, self.world, self.placement = settings, world, placement
        self.recipe = recipe = settings.compose if composite else settings.decompose
        self.cast = cast = game.cast(recipe.targets, settings.game.distractors)
        self.decks = {
            split: make_deck(world, composite, split, settings.data)
            for split in dict.fromkeys(("train", "validation", settings.evaluation.split))
        }
        if settings.training.balanced and settings.training.pooled and not composite:
            self.decks["train"] = balanced(self.decks["train"])
        length = (settings.channel.message_length or world.phrase_length) if composite else 1
        game.channel.check_length(length)

        batch: dict[str, Any] = {"cast": cast, "rounds": recipe.rounds, "style_size": world.stimuli.style_size}
        draw: Any = functools.partial(draw_private_rounds, **batch)
        self.images_per_step = recipe.rounds * sum(cast[:4])
        if settings.training.pooled:
            draw = functools.partial(draw_pooled_rounds, **batch, pools=(recipe.sender_pool, recipe.receiver_pool))
            self.images_per_step = recipe.sender_pool + recipe.receiver_pool
        self.learner = Learner(game, length, draw, settings.training)
        block = block_size(_input_size(world) * (sum(cast[:2]) + 1 + cast.receiver_distractors))
        self._examiner = Examiner(game, length, cast.sender_targets, block, placement)
        self._trainers: dict[int, Callable[[Any, Any], Any]] = {}

    def variable_shapes(self) -> Any:
        """Returns one seed's variables as shapes."""
        supplies = Supplies(self.world.stimuli, self.decks["train"], Schedule(0, 0.0, 0.0))
        return jax.eval_shape(self.learner.initial_variables, np.zeros(2, np.uint32), supplies)

    def initial_variables(self) -> Any:
        """Returns every seed's untrained variables, on the host."""
        keys = self.placement.scatter(seed_keys(self.settings.seeds, stream=0))
        program = self.placement.over_seeds(self.learner.initial_variables)
        return self.placement.gather(program(keys, Supplies(*self._on_device, Schedule(0, 0.0, 0.0))))

    def train(self, state: State, schedule: Schedule, steps: int) -> tuple[State, np.ndarray]:
        """Advances every seed by `steps`, consuming `state`. Also returns `[seeds, steps, 2]` losses."""
        if steps not in self._trainers:
            train = functools.partial(self.learner.train, steps=steps)
            self._trainers[steps] = self.placement.over_seeds(train, donate=True)
        state, losses = self._trainers[steps](state, Supplies(*self._on_device, schedule))
        return state, self.placement.gather(losses)

    def play(self, variables: Any, rounds: FixedRounds) -> Played:
        return self._examiner.play(variables, self._on_device[0], rounds)

    @functools.cached_property
    def validation_rounds(self) -> FixedRounds:
        return self._fixed_rounds("validation", self.settings.evaluation.validation_rounds, hard=False)

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        """The rounds that results report, with uniform distractors and with hard ones."""
        split, count = self.settings.evaluation.split, self.settings.evaluation.rounds
        return self._fixed_rounds(split, count, hard=False), self._fixed_rounds(split, count, hard=True)

    @functools.cached_property
    def _on_device(self) -> tuple[Any, Any]:
        return self.placement.share((self.world.stimuli, self.decks["train"]))

    def _fixed_rounds(self, split: str, count: int, hard: bool) -> FixedRounds:
        style_size, seed = self.world.stimuli.style_size, self.settings.data.seed
        return fixed_rounds(self.decks[split], self.cast, split, count, style_size, seed, hard)


def _input_size(world: World) -> int:
    one = Sightings(np.zeros(1, np.int32), np.zeros((1, world.stimuli.style_size), np.float32), np.zeros(1, np.int32))
    return math.prod(jax.eval_shape(lambda stimuli, seen: stimuli.observe(seen, False), world.stimuli, one).shape)
