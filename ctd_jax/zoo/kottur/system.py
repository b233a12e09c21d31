"""Task and Talk, as the rest of the package sees it. Imports no JAX."""

from typing import TYPE_CHECKING

from ctd_jax.config.systems import Score, Stored, System, refuse_other_keys
from ctd_jax.errors import UserError, choose
from ctd_jax.runs.setup_system import SetupSystem
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import When, reads
from ctd_jax.zoo.kottur.settings import WORLD
from ctd_jax.zoo.kottur.world import ATTRIBUTES, VALUES

if TYPE_CHECKING:
    from ctd_jax.runs.setups import Setup
    from ctd_jax.zoo.kottur.experiment import DialogueExperiment

TRAINING = {"CtD-ZS": "DECOMPOSE alone", "CtD": "DECOMPOSE and then the usual game", "C/D": "the usual game alone"}
REGIMES = {
    name + suffix: f"{objects}, after {training}"
    for name, training in TRAINING.items()
    for suffix, objects in (("", "unseen objects"), ("-seen", "the training objects"))
}
SCORES = {
    "acc": Score(
        "ACC",
        "The share of conversations after which the questioner names both values rightly.",
        "both values right",
        "the questioner names both values after {} of the conversations",
    ),
    "grounded": Score(
        "grounded",
        "The share of conversations in which each answer names one of the two wanted values.",
        "one value an answer",
    ),
}
DECOMPOSES = When("a regime decomposes", lambda run: "CtD" in run.settings.regimes)
CODEBOOK = When("channel.kind is codebook", lambda run: run.settings.channel.kind == "codebook")


@reads(SetupSystem, "regimes", WORLD, data="seed", channel="kind")
@reads(decompose="steps learning_rate validations", compose="steps rounds validations")
@reads(decompose="rounds targets", compose="learning_rate init_from", when=DECOMPOSES)
@reads(channel="beta2 restarts adaptive_vocabulary", training="continuous_share", when=CODEBOOK)
class Dialogue(SetupSystem):
    regimes = REGIMES
    macros = "kottur/dialogues.html"
    attributes = tuple(ATTRIBUTES)  # For the macros.
    scores = SCORES
    main_scores = ("acc", "grounded")

    def experiment(self, *runs: Settings) -> "DialogueExperiment":
        from ctd_jax.zoo.kottur.experiment import DialogueExperiment

        return DialogueExperiment(*runs)

    def setup(self, settings: Settings) -> "Setup":
        from ctd_jax.zoo.kottur.experiment import task_and_talk

        return task_and_talk(settings)

    def check(self, settings: Settings) -> None:
        System.check(self, settings)
        choose("channel.kind", settings.channel.kind, dict.fromkeys(("reinforce", "codebook")))
        if settings.evaluation.split == "validation":
            raise UserError(f"{WORLD} has no validation objects; tune on another data.seed, and leave that key out.")
        refuse_other_keys(settings, Dialogue, f"the world {WORLD}")

    def chance(self, config: Stored) -> float:  # type: ignore[override]
        return VALUES**-2

    def played(self, config: Stored) -> str:
        keys = config[WORLD]
        memory = "remembers" if keys["memory"] else "has no memory"
        words = f"Questions from {keys['question_words']} words, answers from {keys['answer_words']}"
        return f"{words}, channel {config['channel']['kind']}, and an answerer that {memory}"


SYSTEM = Dialogue()
