"""Everything needed to train and score a game on single-concept rounds or on composite ones."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ctd_jax.functional.rounds import draw_pooled_rounds, draw_private_rounds
from ctd_jax.functional.sampler import holds
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, LiBowling
from ctd_jax.games.sampling.balance import balanced
from ctd_jax.games.sampling.chance import chance_accuracy, chance_binary_accuracy
from ctd_jax.games.sampling.fixed_rounds import FixedRounds, fixed_rounds
from ctd_jax.games.sampling.samplers import RoundSampler, by_power_law, make_sampler, make_samplers, shown_in_decompose
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.training.played import Played
from ctd_jax.training.programs import LIGHT, LOOPS_FUSED, PLAIN, UNSPLIT
from ctd_jax.training.state import take
from ctd_jax.training.step import Learner
from ctd_jax.training.trainer import Trainer
from ctd_jax.worlds import Stimuli, World
from ctd_jax.zoo.ctd.evaluation import Evaluator, block_size
from ctd_jax.zoo.ctd.indexed import IndexedEvaluator, batch_size


class RoundTrainer(Trainer):
    """Building one checks it and compiles nothing."""

    def __init__(
        self, runs: Sequence[Settings], world: World, game: Game, composite: bool, batch: StageSettings | None = None
    ) -> None:
        super().__init__(runs, composite, batch)
        self.world, settings, recipe = world, self.settings, self.recipe
        self.spec = spec = game.round_spec(recipe.targets, settings.game.distractors)
        self.samplers = make_samplers(
            world, composite, ("train", "validation", settings.evaluation.split), settings.data
        )
        self._scored_sampler = self.samplers[settings.evaluation.split]
        if composite and settings.evaluation.all_phrases:
            self._scored_sampler = make_sampler(
                world, composite, settings.evaluation.split, settings.data, all_phrases=True
            )
        if settings.training.balanced and settings.training.pooled and not composite:
            self.samplers["train"] = balanced(self.samplers["train"])
        if settings.data.power_law:
            self.samplers["train"] = by_power_law(self.samplers["train"], settings.data.power_law)
        length = game.channel.message_length(world.phrase_length) if composite else 1
        game.channel.check_length(length)

        sizes: dict[str, Any] = {"spec": spec, "rounds": recipe.rounds, "style_size": world.stimuli.style_size}
        draw: Any = functools.partial(draw_private_rounds, **sizes)
        self.images_per_step = recipe.rounds * sum(spec[:4])
        if settings.training.pooled:
            sender_pool = recipe.rounds * spec.sender_targets if self.samplers["train"].mixed else recipe.sender_pool
            sizes |= {"pools": (sender_pool, recipe.receiver_pool), "self_check": settings.agents.self_check > 0}
            draw = functools.partial(draw_pooled_rounds, **sizes)
            self.images_per_step = sender_pool + recipe.receiver_pool
        self.cpu_flags = PLAIN if game.channel.reads_in_order else LIGHT if settings.training.pooled else LOOPS_FUSED
        self.cpu_flags = UNSPLIT if isinstance(game, LiBowling) else self.cpu_flags
        self.learner = Learner(game, length, game.drawing(draw, recipe.rounds, spec), settings.training)
        self.data = world.stimuli, self.samplers["train"]

    def validate(self, variables: PyTree) -> Played:
        return self._played(self._validation, variables)

    def validation_phrases(self) -> list[list[str]]:
        return [self.world.names(phrase) for phrase in self.validation_rounds.phrases]

    def play(self, variables: PyTree, rounds: FixedRounds) -> Played:
        return self._played(self._evaluator.prepare(rounds), variables)

    def play_scored(self, variables: PyTree) -> tuple[Played, Played]:
        """Plays both kinds of `scored_rounds`."""
        both = self._played(self._scoring, variables)
        return take(both, np.s_[:, 0::2]), take(both, np.s_[:, 1::2])

    @property
    def stimuli(self) -> Stimuli:
        """The world's, on the devices."""
        return self._on_device[0]

    @functools.cached_property
    def validation_rounds(self) -> FixedRounds:
        return self._fixed_rounds(self.samplers["validation"], "validation", self.settings.evaluation.validation_rounds)

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        """The rounds that results report, with uniform distractors and with hard ones."""
        split, count = self.settings.evaluation.split, self.settings.evaluation.rounds
        draw = functools.partial(self._fixed_rounds, self._scored_sampler, split, count)
        return draw(), draw(hard=True)

    @functools.cached_property
    def same_object(self) -> np.ndarray:
        """Marks the scored rounds whose phrase has a single picture, so that the sender saw the receiver's target.

        That is no accident in a game with one target, or where an object is nothing but its concepts.
        """
        rounds = self.scored_rounds[0]
        if self.world.homes is None or self.spec.same_target or getattr(self.world.stimuli, "kind", "") == "concepts":
            return np.full(len(rounds.phrases), False)
        return np.equal(rounds.sender.objects[:, 0], rounds.receiver.objects[:, 0])

    @functools.cached_property
    def mirrors(self) -> np.ndarray:
        """Marks the distractors of the scored rounds that have the phrase's concepts in another order."""
        rounds = self.scored_rounds[0]
        return holds(rounds.phrases[:, None], self.world.objects[rounds.receiver.objects[:, 1:]])

    @functools.cached_property
    def chance(self) -> dict[str, float]:
        """What a receiver gets with no message, in the rounds that count for each accuracy."""
        if self.same_object.all():
            return {}
        usual, hard = (np.asarray(rounds.receiver.objects)[~self.same_object] for rounds in self.scored_rounds)
        known = self.world.objects, shown_in_decompose(self.world, self.settings.data)
        levels = {"acc_chance": chance_accuracy(*known, usual), "acc_hard_chance": chance_accuracy(*known, hard)}
        if self.learner.game.labels_candidates:
            levels["acc_binary_chance"] = chance_binary_accuracy(*known, usual)
        return levels

    @property
    def twins(self) -> FixedRounds:
        """The `scored_rounds`, with each followed by its hard twin, in which the sender sees the same."""
        return jax.tree.map(lambda *twins: np.concatenate(np.stack(twins, axis=1)), *self.scored_rounds)

    @functools.cached_property
    def _evaluator(self) -> Evaluator | IndexedEvaluator:
        game, length, spec = self.learner.game, self.learner.length, self.spec
        values, widths = math.prod(self.world.input_shape), (sum(spec[:2]), 1 + spec.receiver_distractors)
        if game.sees_only_encodings():
            return IndexedEvaluator(game, length, spec.sender_targets, widths, batch_size(values), self.placement)
        return Evaluator(game, length, spec.sender_targets, block_size(values * sum(widths)), self.placement)

    @functools.cached_property
    def _validation(self) -> Callable[..., Played]:
        return self._evaluator.prepare(self.validation_rounds)

    @functools.cached_property
    def _scoring(self) -> Callable[..., Played]:
        return self._evaluator.prepare(self.twins)

    def _played(self, play: Callable[..., Played], variables: PyTree) -> Played:
        return play((variables, self.placement.scatter(self.hyperparameters)), self.stimuli)

    def _fixed_rounds(self, sampler: RoundSampler, split: str, count: int, hard: bool = False) -> FixedRounds:
        stimuli, seed = self.world.stimuli, self.settings.data.seed
        style_size = 0 if getattr(stimuli, "styled_in_training_only", False) else stimuli.style_size
        return fixed_rounds(sampler, self.spec, split, count, style_size, seed, hard, self.settings.evaluation.reuse)
