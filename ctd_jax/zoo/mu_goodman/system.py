"""The concept game, as the rest of the package sees it. Imports no JAX."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ctd_jax.config.systems import RUN, Score, Stored, System, refuse_other_keys
from ctd_jax.errors import UserError
from ctd_jax.reports.protocol import follows_protocol
from ctd_jax.runs.setup_system import SetupSystem
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import Declaration, Run, When, declaration_of, reads
from ctd_jax.zoo.mu_goodman.settings import WORLD, concepts_of

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage
    from ctd_jax.zoo.mu_goodman.experiment import ConceptExperiment

OURS = {
    "D": "single features, after training on those",
    "CtD-ZS": "unseen formulas, with conjunctions of features alone",
    "CtD": "unseen formulas, with connectives that were learned",
    "CtD-seen": "the formulas of training, with connectives that were learned",
    "CtD-3": "formulas of three literals, with connectives that were learned on shorter ones",
    "Given": "unseen formulas, for agents that are given and, or and not",
    "Given-3": "formulas of three literals, for agents that are given and, or and not",
}
THEIRS = {
    "Gumbel": "unseen formulas, for Mu and Goodman's agents",
    "Gumbel-seen": "the formulas of training, for Mu and Goodman's agents",
    "Gumbel-3": "formulas of three literals, for Mu and Goodman's agents",
}


def _scores(text: str, regimes: Collection[str]) -> When:
    return When(f"a regime has {text}", lambda run: set(regimes) & set(run.settings.regime_names))


SCORES = {
    "acc": Score("ACC", "The share of rounds in which the receiver judges all its 20 objects rightly."),
    "equivalent": Score(
        "equivalent",
        "The share of messages that, under one lexicon, say a formula which is true of the same objects.",
        "formulas said rightly",
        "the words say the right formula in {} of the messages",
    ),
}
LEARNS = _scores("connectives that are learned", ("CtD", "CtD-seen", "CtD-3"))
COMPOSES = _scores("agents that train on formulas", ("CtD", "CtD-seen", "CtD-3", *THEIRS))
DECOMPOSES, GUMBEL = _scores("our agents", OURS), _scores("Gumbel's agents", THEIRS)


@reads(SetupSystem, "regimes", data="seed", concepts="objects")
@reads(concepts="word_cost", compose="init_from", when=DECOMPOSES)
@reads(decompose="steps learning_rate validations patience final_decay sender_pool receiver_pool", when=DECOMPOSES)
@reads(concepts="connectives exploration start", when=LEARNS)
@reads(compose="steps learning_rate validations patience final_decay rounds sender_pool", when=COMPOSES)
@reads(channel="hidden embedding temperature", training="continuous_share", when=GUMBEL)
class Concepts(SetupSystem):
    regimes = OURS | THEIRS
    macros = "mu_goodman/formulas.html"
    scores = SCORES
    main_scores = ("acc_binary", "equivalent", "ami")

    def experiment(self, *runs: Settings) -> "ConceptExperiment":
        from ctd_jax.zoo.mu_goodman.experiment import ConceptExperiment

        return ConceptExperiment(*runs)

    def curriculum(self, settings: Settings) -> list["Stage"]:
        return [plan.stage for plan in self.experiment(settings).plans.values()]

    def players(self, settings: Settings, data: Stored, stage: str, rounds: str) -> tuple["Game", "Modules"]:
        from ctd_jax.zoo.mu_goodman.build import stages

        played = next(one for one in stages(settings, data["concepts"]) if one.name == stage)
        assert played.game and played.agents
        return played.game, played.agents

    def parts(self, run: Run) -> dict[str, Declaration]:
        from ctd_jax.agents import ENCODERS
        from ctd_jax.worlds import keys_read_by

        name, is_custom = run.settings.agents.encoder, concepts_of(run.settings).objects == "custom"
        parts = {
            RUN: declaration_of(Concepts),
            f"the encoder {name}": declaration_of(ENCODERS.choose(name), reads("agents")),
        }
        return parts | ({"your data": keys_read_by("custom")} if is_custom else {})

    def check(self, settings: Settings) -> None:
        System.check(self, settings)
        is_custom = concepts_of(settings).objects == "custom"
        if settings.data.source and not is_custom:
            raise UserError("ShapeWorld is generated; for the data in data.source, give --config=concepts:custom.")
        encoder = reads(agents="encoder layers positions hidden latent centre convolution")
        refuse_other_keys(settings, reads(Concepts, encoder, *["data"] * is_custom), f"the world {WORLD}")

    def played(self, config: Stored) -> str:
        return "The concept game"

    def scored_rounds(self, results: Stored) -> str:
        return "{rounds:,} {split} rounds".format(**results["config"]["evaluation"])

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        if regime in THEIRS and follows_protocol(results, {"concepts.objects": "shapeworld"}):
            yield "mu-goodman", WORLD, "gumbel", regime


SYSTEM = Concepts()
