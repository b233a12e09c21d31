"""A run of CtD: the stages that its regimes need, the hand-over between them, and what each regime scores."""

import logging
from collections.abc import Mapping
from typing import Any

from ctd_jax.errors import UserError, choose
from ctd_jax.games import make_game
from ctd_jax.games.balance import TOUR_LENGTH
from ctd_jax.settings import REGIMES, Settings
from ctd_jax.training.devices import configure_jax
from ctd_jax.training.loop import Plan, Selected
from ctd_jax.training.runner import Runner, Scorer
from ctd_jax.training.scoring import play_regime, score_regime
from ctd_jax.training.stage import Stage
from ctd_jax.training.step import Schedule
from ctd_jax.training.store import take
from ctd_jax.worlds import WORLDS, World
from ctd_jax.worlds.base import FINGERPRINT_MARK, SPLITS


class Experiment(Runner):
    def prepare(self) -> None:
        runs = self.runs
        load_world, game_for = choose("world", self.settings.world, WORLDS), make_game(self.settings)
        configure_jax()
        world = load_world(self.settings)
        game = game_for(len(world.concepts))

        self.data = {
            "source": world.source,
            "fingerprint": world.fingerprint(),
            "concepts": list(world.concepts),
        }
        self.data |= {"phrase_length": world.phrase_length, "input_shape": list(world.input_shape)}
        self.data["input_kind"] = getattr(world.stimuli, "kind", "arrays")
        self.data |= {"ranges": {depth: list(own) for depth, own in world.ranges.items()}} if world.ranges else {}
        self.regimes = _regimes(self.settings, world)
        self.single = Stage(runs, world, game, composite=False)
        self.composite = self.single if self.regimes == ["D"] else Stage(runs, world, game, composite=True)
        if "decompose" in self.plans() and not self.settings.compose.init_from:
            _warn_of_a_short_tour(self.single)
        self.shapes = self.single.variable_shapes

    def same_data(self, stored: Mapping[str, Any]) -> bool:
        if stored["fingerprint"].startswith(FINGERPRINT_MARK):
            return super().same_data(stored)
        return self.single.world.had_unmarked_fingerprint(stored)

    def plans(self) -> dict[str, Plan]:
        """C/D has the steps and validations of both stages, and DECOMPOSE's schedule, which suits a cold start."""
        first, second = self.settings.decompose, self.settings.compose
        cold = Schedule(first.steps, self.settings.training.continuous_share)
        plans = {}
        if self.regimes != ["C/D"]:
            plans["decompose"] = Plan(self.single, cold, self.single.tuning, first.validations, stream=1)
        if "CtD" in self.regimes:
            warm = Schedule(second.steps, 0.0)
            plans["compose"] = Plan(self.composite, warm, self.composite.tuning, second.validations, stream=2)
        if "C/D" in self.regimes:
            both, validations = cold._replace(steps=first.steps + second.steps), first.validations + second.validations
            plans["scratch"] = Plan(self.composite, both, self.single.tuning, validations, stream=3)
        return plans

    def outline(self) -> str:
        world, learner = self.composite.world, self.composite.learner
        sizes = (
            f"{len(world.concepts)} concepts, {learner.game.channel.vocabulary} words, message length {learner.length}"
        )
        lines = [f"{self.settings.world}: {world.source}", *world.notes, sizes]
        if self.regimes != ["D"]:
            lines.append("Phrases: " + ", ".join(f"{len(world.phrases[split]):,} {split}" for split in SPLITS))
        return "\n  ".join(lines)

    def handed_over(self, plan: Plan, decomposed: Any) -> Any:
        """COMPOSE starts from all of DECOMPOSE's variables, or from new agents around its codebook."""
        if self.settings.compose.load == "all":
            return decomposed
        fresh = plan.stage.initial_variables()
        return {name: {**fresh[name], "channel": decomposed[name]["channel"]} for name in fresh}

    def play(self, regime: str, selected: Selected) -> Scorer:
        stage = self.single if regime == "D" else self.composite
        played = play_regime(stage, selected)
        return lambda rows, own, folder: score_regime(regime, stage, own, take(played, rows), folder)


def _regimes(settings: Settings, world: World) -> list[str]:
    regimes = [regime for regime in REGIMES if regime in settings.regime_names]
    if world.composes or regimes == ["D"]:
        return regimes
    cause = "has one attribute" if world.phrase_length == 1 else "has too few combinations to hold any out"
    if "D" not in regimes:
        raise UserError(f"This world {cause}, so only D applies; set regimes=D.")
    logging.getLogger(__name__).warning("warning: this world %s, so only D applies.", cause)
    return ["D"]


def _warn_of_a_short_tour(stage: Stage) -> None:
    deck = stage.decks["train"]
    if deck.tour is not None and len(deck.visible) > TOUR_LENGTH and not stage.cast.same_target:
        logging.getLogger(__name__).warning(
            "warning: balanced pools show DECOMPOSE %s of the %s training objects; training.balanced=False shows all.",
            *(f"{len(set(deck.tour.tolist())):,}", f"{len(deck.visible):,}"),
        )
