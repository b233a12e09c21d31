"""A user's own setup, as the rest of the package sees it. Imports no JAX."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctd_jax.config.systems import Stored, System, refuse_other_keys
from ctd_jax.errors import UserError, choose
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.runs.setups import SetupExperiment
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage


@reads(System, evaluation="curves")
class SetupSystem(System):
    macros = "conversations.html"

    def experiment(self, *runs: Settings) -> "SetupExperiment":
        from ctd_jax.runs.setups import SetupExperiment

        return SetupExperiment(*runs)

    def curriculum(self, settings: Settings) -> list["Stage"]:
        from ctd_jax.runs.setups import setup_of

        return list(setup_of(settings).stages)

    def players(self, settings: Settings, data: Stored, stage: str, rounds: str) -> tuple["Game", "Modules"]:
        played = choose("The run's stage", stage, {stage.name: stage for stage in self.curriculum(settings)})
        assert played.game and played.agents
        return played.game, played.agents

    def check(self, settings: Settings) -> None:
        if not settings.setup:
            raise UserError("world is 'setup'; name yours in the key setup.")
        refuse_other_keys(settings, SetupSystem, f"the setup {settings.setup}")

    def chance(self, config: Stored) -> None:
        """Only the game's author knows it."""

    def played(self, config: Stored) -> str:
        return "The game and the agents are the setup's own"

    def scored_rounds(self, results: Stored) -> str:
        evaluation = results["config"]["evaluation"]
        sets = (name for stage in results["stages"] for name in stage["regimes"].values())
        names = ", ".join(dict.fromkeys(sets)) if evaluation["split"] == "test" else "validation"
        counts = " or ".join(f"{count:,}" for count in dict.fromkeys(results["data"]["scored_rounds"].values()))
        return f"{counts} rounds from {names}"

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        return iter(())


SYSTEM = SetupSystem()
