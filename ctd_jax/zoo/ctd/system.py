"""CtD, as the rest of the package sees it. Imports no JAX."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctd_jax.config.naming import check_fit
from ctd_jax.config.systems import RUN, Stored, System
from ctd_jax.data.readers.limits import MAX_ATTRIBUTES
from ctd_jax.errors import UserError
from ctd_jax.reports.protocol import follows_protocol
from ctd_jax.settings import Settings, flatten, papers
from ctd_jax.settings.reading import Declaration, Run, When, declaration_of, reads

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage
    from ctd_jax.zoo.ctd.experiment import CtdExperiment

REGIMES = {
    "D": "single concepts, after training on those",
    "CtD-ZS": "held-out combinations, after training on single concepts alone",
    "CtD": "held-out combinations, after training on single concepts and then on other combinations",
    "C/D": "held-out combinations, after training on other combinations alone",
}
# On MNIST the paper's figures suggest that 73 is a distractor for 37, and that the numbers are split at random.
HARDER_RULE = {"data.mirror_distractors": True, "data.split_mirrors": True}
EASIER_RULE = dict.fromkeys(HARDER_RULE, False)
COMPOSES = When(
    "a regime has composite rounds", lambda run: run.settings.curriculum or run.settings.regime_names != ["D"]
)


def _method(*names: str) -> When:
    """Labels always spread along attributes."""

    def holds(run: Run) -> bool:
        return ("attributes" if run.settings.discovery.labels else run.settings.discovery.method) in names

    return When(f"the method is {' or '.join(names)}", holds)


_NO_ORACLE = When("decompose.oracle is off", lambda run: not run.settings.has_oracle)
_NO_LABELS = When("discovery.labels is 0", lambda run: not run.settings.discovery.labels)


@reads(System, "regimes", "curriculum", data="seed power_law", decompose="oracle")
@reads(game="kind", agents="kind", channel="kind roles")
@reads(data="mixed_lengths", evaluation="all_phrases", when=COMPOSES)
@reads(discovery="concepts labels rank objects seed", when=_NO_ORACLE)
@reads(discovery="method", when=(_NO_ORACLE, _NO_LABELS))
@reads(discovery="whiten", when=(_NO_ORACLE, _method("k-means", "autoencoder")))
@reads(discovery="sparsity", when=(_NO_ORACLE, _method("autoencoder")))
class Ctd(System):
    regimes = REGIMES
    teaching = "teach"
    names_objects = True

    def experiment(self, *runs: Settings) -> "CtdExperiment":
        from ctd_jax.zoo.ctd.experiment import CtdExperiment

        if runs[0].has_oracle:
            return CtdExperiment(*runs)
        from ctd_jax.zoo.ctd.unlabelled import UnlabelledExperiment

        return UnlabelledExperiment(*runs)

    def curriculum(self, settings: Settings) -> list["Stage"]:
        from ctd_jax.zoo.ctd.curriculum import curriculum

        return curriculum(settings)

    def players(self, settings: Settings, data: Stored, stage: str, rounds: str) -> tuple["Game", "Modules"]:
        from ctd_jax.config.objects import game_and_agents

        return game_and_agents(settings, data, composite=rounds != "single")

    def parts(self, run: Run) -> dict[str, Declaration]:
        from ctd_jax.config.objects import parts_in_use
        from ctd_jax.training.stage import CURRICULA
        from ctd_jax.worlds import keys_read_by
        from ctd_jax.zoo.ctd.curriculum import curriculum

        world, name = run.settings.world, run.settings.curriculum
        stages = CURRICULA.choose(name) if name else curriculum
        of_run = declaration_of(stages, reads("decompose", "compose", "scratch", training="balanced"))
        of_run += declaration_of(reads(Ctd))
        if not run.settings.has_oracle:
            from ctd_jax.zoo.ctd.found import Untrained

            of_run += declaration_of(reads(Untrained))
        return {RUN: of_run, f"the world {world}": keys_read_by(world), **parts_in_use(run)}

    def check(self, settings: Settings) -> None:
        super().check(settings)
        check_fit(flatten(settings.to_dict()))
        if settings.compose.load == "encoder":
            raise UserError(
                f"compose.load=encoder needs the world {' or '.join(papers.systems())}, not {settings.world}."
            )
        for name, batch in (("decompose", settings.decompose), ("compose", settings.compose)):
            if name == "compose" or settings.game.kind != "naming":  # That game adds each round's targets to a pool.
                settings.training.check_pools(name, batch)
        if "C/D" in settings.regime_names:
            _check_scratch(settings)
        if not settings.has_oracle:
            _check_discovery(settings)

    def chance(self, config: Stored) -> float:
        return 1 / (1 + config["game"]["distractors"])

    def played(self, config: Stored) -> str:
        return f"Game {config['game']['kind']}, channel {config['channel']['kind']}"

    def scored_rounds(self, results: Stored) -> str:
        return "{rounds:,} {split} rounds".format(**results["config"]["evaluation"])

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        config, data = results["config"], results["data"]
        required = {"channel.num_words": 0, "channel.message_length": 0, "compose.load": "all"}
        if config["world"] == "mnist" and regime != "D":
            required |= HARDER_RULE
        is_theirs = config["data"]["source"] in ("", "sample", "tfds") or data.get("is_the_papers", False)
        if not (is_theirs and follows_protocol(results, required)):
            return iter(())
        return paper_rows(config["world"], config["game"]["kind"], config["channel"]["kind"], regime)


def _check_scratch(settings: Settings) -> None:
    batch = settings.scratch.batch(settings.compose)
    if settings.training.overfills_pools(batch):
        raise UserError(
            f"C/D has {batch.rounds} rounds a step and pools of {batch.sender_pool} and {batch.receiver_pool}, but "
            "every round needs a target in each pool; lower scratch.rounds_factor, or raise the pools."
        )


def _check_discovery(settings: Settings) -> None:
    discovery, length = settings.discovery, settings.channel.message_length
    if settings.data.mixed_lengths:
        raise UserError("Without an oracle every phrase has one length; leave out data.mixed_lengths.")
    if not discovery.labels and not 0 < length <= MAX_ATTRIBUTES:
        raise UserError(
            "decompose.oracle=False must be told how many concepts an object has; "
            f"set channel.message_length to a number from 1 to {MAX_ATTRIBUTES}."
        )
    if not discovery.labels and 0 < discovery.concepts < 2 * length:
        raise UserError(
            f"discovery.concepts is {discovery.concepts}, but {length} attributes have at least {2 * length}; "
            "raise it, or lower channel.message_length."
        )


def paper_rows(world: str, game: str, channel: str, regime: str) -> Iterator[tuple[str, ...]]:
    """Table 2, which averages five seeds, comes before Table 4."""
    return (
        (source, world, channel, regime) for source in {"mref": ("table2", "table4"), "diff": ("table5",)}.get(game, ())
    )


SYSTEM = Ctd()
