"""A world's single-concept rounds or its composite ones: who plays them, and on what they train and are scored."""

import functools
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from ctd_jax.channels import Channel
from ctd_jax.config.objects import game_and_agents
from ctd_jax.functional.sampler import RoundSampler, holds
from ctd_jax.games import Interaction, Mref
from ctd_jax.games.batches import RoundDrawing, WorldData
from ctd_jax.games.sampling.chance import chance_accuracy, chance_binary_accuracy
from ctd_jax.games.sampling.fixed_rounds import FixedRounds, fixed_rounds
from ctd_jax.games.sampling.samplers import by_power_law, make_sampler, make_samplers, shown_in_decompose
from ctd_jax.settings import Json, Settings, StageSettings
from ctd_jax.settings.options import is_on
from ctd_jax.training.binding import Modules
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.hyperparameters import side_by_side
from ctd_jax.training.state import AgentStates, take
from ctd_jax.training.trainer import SeedGroup
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.evaluation import WorldRounds
from ctd_jax.zoo.ctd.object_rounds import ObjectRounds


class WorldTask:
    """Building one checks it, and compiles nothing.

    Attributes:
        game, agents: hold the tunable floats of all the runs that train together.
        data: what the game samples its training rounds from.
        spec: who sees how many targets and distractors.
    """

    agents: Modules

    def __init__(
        self,
        runs: Sequence[Settings],
        world: World,
        description: Mapping[str, Json],
        composite: bool,
        batch: StageSettings | None = None,
    ) -> None:
        """`description` is what config.json says of the world, and `batch` has sizes other than the config's."""
        self.world, self.settings = world, runs[0]
        settings, batch = runs[0], batch or (runs[0].compose if composite else runs[0].decompose)
        players = [game_and_agents(run, description, composite) for run in runs]
        game, self.agents = side_by_side(players, settings.num_seeds)
        self.spec = game.round_spec(batch.targets, settings.game.distractors)

        split, training = settings.evaluation.split, settings.training
        self.samplers = make_samplers(world, composite, ("train", "validation", split), settings.data)
        self._scored_sampler = self.samplers[split]
        if composite and settings.evaluation.all_phrases:
            self._scored_sampler = make_sampler(world, composite, split, settings.data, all_phrases=True)
        if training.balanced and training.pooled and not composite:
            self.samplers["train"] = game.balanced(self.samplers["train"])
        if settings.data.power_law:
            self.samplers["train"] = by_power_law(self.samplers["train"], settings.data.power_law)
        self.data = WorldData(world.stimuli, self.samplers["train"])

        compilation = "plain" if self.channel.reads_in_order else "light"
        self.game: Mref = game.clone(compilation=compilation).with_drawing(self._drawing(game, batch))

    @property
    def channel(self) -> Channel:
        return self.agents["channel"]

    @functools.cached_property
    def validated_on(self) -> EvaluationRounds:
        """What selects a stage's state: single objects if the game names them, and otherwise `validation`."""
        return ObjectRounds(self.world, self.settings) if self.game.names_objects else self.validation

    @functools.cached_property
    def validation(self) -> WorldRounds:
        count = self.settings.evaluation.validation_rounds
        return WorldRounds([self.world], [self._draw(self.samplers["validation"], "validation", count)], self.spec)

    @functools.cached_property
    def scored_rounds(self) -> tuple[FixedRounds, FixedRounds]:
        """The rounds that results report, with uniform distractors and with hard ones."""
        split, count = self.settings.evaluation.split, self.settings.evaluation.rounds
        return self._draw(self._scored_sampler, split, count), self._draw(self._scored_sampler, split, count, hard=True)

    @functools.cached_property
    def twins(self) -> WorldRounds:
        """The `scored_rounds`, with each followed by its hard twin, in which the sender sees the same."""
        interleaved = jax.tree.map(lambda *twins: np.concatenate(np.stack(twins, axis=1)), *self.scored_rounds)
        return WorldRounds([self.world], [interleaved], self.spec)

    def play_scored(
        self, group: SeedGroup, pair: AgentStates, agents: Modules | None = None
    ) -> tuple[Interaction, Interaction]:
        """Plays both kinds of `scored_rounds` with every seed's `pair`, as this task's agents or as others."""
        both = group.trainer(self.game, agents or self.agents, self.data).play(self.twins, pair)
        return take(both, np.s_[:, 0::2]), take(both, np.s_[:, 1::2])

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
        if self.game.labels_candidates:
            levels["acc_binary_chance"] = chance_binary_accuracy(*known, usual)
        return levels

    def _drawing(self, game: Mref, batch: StageSettings) -> RoundDrawing:
        sizes = self.spec, batch.rounds, self.world.stimuli.style_size
        if not self.settings.training.pooled:
            return RoundDrawing(*sizes)
        sender_pool = batch.rounds * self.spec.sender_targets if self.samplers["train"].mixed else batch.sender_pool
        checks_itself = game.self_check is not None and is_on(game.self_check.weight)
        return RoundDrawing(*sizes, (sender_pool, batch.receiver_pool), checks_itself)

    def _draw(self, sampler: RoundSampler, split: str, count: int, hard: bool = False) -> FixedRounds:
        stimuli, seed = self.world.stimuli, self.settings.data.seed
        style_size = 0 if getattr(stimuli, "styled_in_training_only", False) else stimuli.style_size
        return fixed_rounds(sampler, self.spec, split, count, style_size, seed, hard, self.settings.evaluation.reuse)
