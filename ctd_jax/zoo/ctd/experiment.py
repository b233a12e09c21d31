"""A run of CtD: its world, its two kinds of rounds, and how a regime is scored."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ctd_jax.agents.convolution import chosen_form
from ctd_jax.data.concepts import attributes_of
from ctd_jax.errors import UserError, choose
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, game_on, make_game
from ctd_jax.games.sampling.samplers import is_strict
from ctd_jax.runs.experiment import Experiment, Scorer
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Settings, StageSettings
from ctd_jax.settings.registry import with_options
from ctd_jax.training.played import Played
from ctd_jax.training.scoring import by_key
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import take
from ctd_jax.worlds import WORLDS, World
from ctd_jax.worlds.base import FINGERPRINT_MARK, SPLITS
from ctd_jax.zoo.ctd.curriculum import COMPOSITE, SINGLE, curriculum
from ctd_jax.zoo.ctd.gallery import observe
from ctd_jax.zoo.ctd.scoring import play_regime, score_regime
from ctd_jax.zoo.ctd.singles import Singles, has_singles
from ctd_jax.zoo.ctd.trainer import RoundTrainer

KINDS = {SINGLE: False, COMPOSITE: True}


class CtdExperiment(Experiment):
    lent = "decompose"

    def prepare(self) -> None:
        settings = self.settings
        make_game(settings)  # It names a wrong kind before any data are read.
        self.world = world = self.load_world()
        self.data = {"source": world.source, "fingerprint": self.fingerprint(), "concepts": list(world.concepts)}
        self.data |= {"phrase_length": world.phrase_length, "input_shape": list(world.input_shape)}
        self.data["input_kind"] = getattr(world.stimuli, "kind", "arrays")
        self.data |= {"ranges": {depth: list(own) for depth, own in world.ranges.items()}} if world.ranges else {}
        self.data |= {"attributes": [own._asdict() for own in world.attributes]} if world.attributes else {}
        self.data |= {"roles": world.roles} if world.roles > 1 else {}
        if world.homes is None and world.holds_out and settings.has_oracle and not is_strict(world, settings.data):
            self.data["decompose_sees_test"] = True
        self.data |= world.reading
        self.game = game_on(settings, self.data)
        self._trainer = functools.cache(self._make_trainer)
        self._scores: dict[bytes, dict[str, Any]] = {}
        if not world.composes and set(settings.regime_names) != {"D"}:
            if "D" not in settings.regime_names:
                raise UserError(f"This world {self._why_only_d}, so only D applies; set regimes=D.")
            logging.getLogger(__name__).warning("warning: this world %s, so only D applies.", self._why_only_d)

    def load_world(self) -> World:
        """Returns the world that the run is scored on."""
        settings = self.settings
        return with_options(WORLDS.choose(settings.world), settings.options_of(settings.world))(settings)

    def fingerprint(self) -> str:
        return self.world.fingerprint()

    def teacher(self, rounds: str, batch: StageSettings | None) -> RoundTrainer:
        """Returns what draws and validates the rounds that a stage trains on."""
        return self._trainer(rounds, batch)

    def trainer_of(self, game: Game, rounds: str, batch: StageSettings | None = None) -> RoundTrainer:
        """Returns what plays any game on the world that the run is scored on."""
        return RoundTrainer(self.runs, self.world, game, KINDS[rounds], batch)

    @property
    def single(self) -> RoundTrainer:
        return self._trainer(SINGLE, None)

    @property
    def composite(self) -> RoundTrainer:
        return self._trainer(COMPOSITE, None)

    def stages(self, settings: Settings) -> Sequence[Stage]:
        return curriculum(settings)

    def fitted(self, settings: Settings) -> Settings:
        return settings if self.world.composes else dataclasses.replace(settings, regimes="D")

    def trainer(self, stage: Stage) -> RoundTrainer:
        for regime, rounds in stage.regimes.items():
            choose(f"The kind of rounds of {regime}", rounds, KINDS)
            self._trainer(rounds, None)
        choose(f"{stage.name}.rounds", stage.rounds, KINDS)
        if stage.batch:
            self.settings.training.check_pools(f"{stage.name}.batch", stage.batch)
        return self.teacher(stage.rounds, stage.batch)

    def agent_keys(self) -> Sequence[str]:
        ends = ["channel.end_token", "channel.network"] if self.game.channel.reads_in_order else []
        return (
            *super().agent_keys(),
            *(["data.strict_holdout"] if self.world.paper_protocol else []),
            "channel.roles",
            "decompose.oracle",
            "discovery.",
            "agents.encoder",
            "agents.layers",
            "agents.similarity",
            *ends,
        )

    def same_data(self, stored: Mapping[str, Any]) -> bool:
        if stored["fingerprint"].startswith(FINGERPRINT_MARK):
            return super().same_data(stored)
        return self.world.had_unmarked_fingerprint(stored)

    def outline(self) -> str:
        world = self.world
        composes = any(
            COMPOSITE in (plan.stage.rounds, *plan.stage.regimes.values()) for plan in self.curriculum.values()
        )
        length = self.composite.learner.length if composes else 1
        sizes = f"{len(world.concepts)} concepts, {self.game.channel.vocabulary} words, message length {length}"
        lines = [f"{self.settings.world}: {world.source}", *world.notes, sizes]
        if composes:
            lines.append("Phrases: " + ", ".join(f"{len(world.phrases[split]):,} {split}" for split in SPLITS))
        if "Convolution_0" in str(jax.tree.structure(next(iter(self.curriculum.values())).trainer.variable_shapes)):
            form, note = chosen_form(self.settings.agents.convolution)
            lines.append(f"Convolution: {form}" + f" ({note})" * bool(note))
        return "\n  ".join(lines)

    def play(self, regime: str, selected: Selected) -> Scorer:
        trainer = self._trainer(self.scored[regime].regimes[regime], None)
        played = play_regime(trainer, selected)

        def score(rows: slice, own: Selected, folder: RunFolder) -> dict[str, list[Any]]:
            scores = score_regime(regime, trainer, own, take(played, rows), folder, self._scores)
            singles = self._singles.score(regime, own, self.settings.seeds, folder) if self._singles else []
            return scores | by_key(singles, ())

        return score

    def played(self, regime: str, variables: PyTree) -> Played:
        trainer = self._trainer(self.scored[regime].regimes[regime], None)
        return trainer.play_scored(trainer.placement.scatter(variables))[0]

    def counted(self, regime: str) -> np.ndarray:
        return ~self._trainer(self.scored[regime].regimes[regime], None).same_object

    def candidates(self, rounds: str, numbers: np.ndarray) -> np.ndarray:
        trainer = self._trainer(rounds, None)
        seen = jax.tree.map(lambda part: np.concatenate(part[numbers]), trainer.scored_rounds[0].receiver)
        return np.asarray(observe(trainer.stimuli, seen)).reshape(len(numbers), -1, *self.world.input_shape)

    @functools.cached_property
    def _singles(self) -> Singles | None:
        if not has_singles(self.world, self.game, self.data["input_kind"]):
            return None
        return Singles(self.world, self.game, self.settings, attributes_of(self.data), self.world)

    @property
    def _why_only_d(self) -> str:
        if self.world.phrase_length == 1:
            return "has one attribute"
        return f"has too few {'fully labelled ' * bool(self.world.unknown)}combinations to hold any out"

    def _make_trainer(self, rounds: str, batch: StageSettings | None) -> RoundTrainer:
        if KINDS[rounds] and not self.world.composes:
            raise UserError(f"This world {self._why_only_d}, so it has no composite rounds.")
        return self.trainer_of(self.game, rounds, batch)
