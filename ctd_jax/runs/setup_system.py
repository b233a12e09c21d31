"""A setup, as the rest of the package sees it. It is a user's own, or a paper's. Imports no JAX."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ctd_jax.config.systems import Score, Stored, System, refuse_other_keys
from ctd_jax.errors import UserError, choose
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import reads

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.runs.setups import Setup, SetupExperiment
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage

WON = Score("ACC", "The share of rounds that the game counts as won.", "rounds won", "the agents win {} of the rounds")


@reads(System, evaluation="curves")
class SetupSystem(System):
    """A paper's subclass overrides `setup` and `check`."""

    macros = "conversations.html"
    is_setup = True
    scores: Mapping[str, Score] = {"acc": WON}
    main_scores: tuple[str, ...] = ("acc", "acc_pairs", "cbm", "exact", "topsim")

    def experiment(self, *runs: Settings) -> "SetupExperiment":
        from ctd_jax.runs.setups import SetupExperiment

        return SetupExperiment(*runs)

    def setup(self, settings: Settings) -> "Setup":
        from ctd_jax.runs.setups import registered

        return registered(settings)

    def curriculum(self, settings: Settings) -> list["Stage"]:
        from ctd_jax.runs.setups import completed

        return list(completed(self.setup(settings)).stages)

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
        tested = results["config"]["evaluation"]["split"] == "test"
        sets = {regime: name for stage in results["stages"] for regime, name in stage["regimes"].items()}
        counts = results["data"]["scored_rounds"]
        parts = (f"{counts[regime]:,} rounds from {name if tested else 'validation'}" for regime, name in sets.items())
        return " and ".join(dict.fromkeys(parts))

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        return iter(())


SYSTEM = SetupSystem()
