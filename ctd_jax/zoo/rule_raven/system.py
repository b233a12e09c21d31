"""rule-RAVEN, as the rest of the package sees it. Imports no JAX."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ctd_jax.config.systems import Caution, Stored, System, refuse_other_keys, seeds_in_words
from ctd_jax.reports.protocol import follows_protocol
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import rounds_of, scored_count
from ctd_jax.settings import Settings
from ctd_jax.settings.reading import Declaration, Run, When, reads
from ctd_jax.zoo.rule_raven.display import draw_panel, likeliest_words
from ctd_jax.zoo.rule_raven.problems import CANDIDATES, as_values
from ctd_jax.zoo.rule_raven.settings import WORLD, raven_of

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage
    from ctd_jax.zoo.rule_raven.experiment import RavenExperiment

ORDERED = 0.5  # `value_order` ends near 1 where a sender learns the order of the values, and near 0 where not.
REGIMES = {
    "ID": "new problems with the rules of training",
    "Inpo-ood": "new combinations of those rules",
    "Expo-ood-L2": "a rule that training never showed",
    "Expo-ood-L1": "a rule that training showed only on other attributes",
}

SPEAKS = When("the channel is not silent", lambda run: run.settings.channel.kind != "silent")
CODEBOOK = When("the channel is a codebook", lambda run: run.settings.channel.kind not in ("reinforce", "silent"))
PRETRAINS = SPEAKS, When("compose.init_from is not set", lambda run: not run.settings.compose.init_from)
I_RAVEN = When("raven.distractors is i-raven", lambda run: raven_of(run.settings).distractors == "i-raven")
MANY_VALUES = When("raven.values is above 20", lambda run: raven_of(run.settings).values > 20)
# The keys that it passes on to whichever channel is in use. It sets the channel's others itself.
LEFT_TO_CHANNELS = reads(
    channel="num_words message_length noise drop shuffle distance restarts dead_usage usage_decay beta1 beta2 ema "
    "embedding length_cost entropy_bonus diversity_bonus baseline_decay",
    training="continuous_share",
    evaluation="curves",
)


@reads(System, "regimes", "curriculum", data="seed", channel="kind")
@reads(raven="values distractors problems pretraining_problems passes")
@reads(raven="features ramp small_start blank_table experts tanh")
@reads(raven="redraw", when=I_RAVEN)
@reads(raven="shared_pretraining restarts", decompose="steps learning_rate rounds validations freeze", when=PRETRAINS)
@reads(raven="scaled_pretraining", when=(*PRETRAINS, MANY_VALUES))
@reads(decompose="targets", stage="targets", when=(*PRETRAINS, CODEBOOK))
@reads(compose="steps learning_rate rounds validations freeze init_from")
@reads(compose="load", when=SPEAKS)
@reads(agents="latent logit_scale", when=CODEBOOK)
class Raven(System):
    regimes = REGIMES
    teaching = "transfer"
    macros = "rule_raven/problems.html"
    draw_panel = staticmethod(draw_panel)  # For the macros.

    def experiment(self, *runs: Settings) -> "RavenExperiment":
        from ctd_jax.zoo.rule_raven.experiment import RavenExperiment

        return RavenExperiment(*runs)

    def curriculum(self, settings: Settings) -> list["Stage"]:
        from ctd_jax.zoo.rule_raven.curriculum import curriculum

        return curriculum(settings)

    def players(self, settings: Settings, data: Stored, stage: str, rounds: str) -> tuple["Game", "Modules"]:
        from ctd_jax.zoo.rule_raven.build import joint_players

        return joint_players(settings)

    def parts(self, run: Run) -> dict[str, Declaration]:
        from ctd_jax.zoo.rule_raven.build import joint_players

        channel = joint_players(run.settings)[1]["channel"]
        return super().parts(run) | {f"the channel {run.settings.channel.kind}": channel.keys_read()}

    def checked_inputs(self, inputs: np.ndarray, settings: Settings) -> np.ndarray:
        return as_values(inputs, raven_of(settings).values)

    def check(self, settings: Settings) -> None:
        super().check(settings)
        refuse_other_keys(settings, reads(Raven, WORLD, LEFT_TO_CHANNELS), f"the world {WORLD}")

    def chance(self, config: Stored) -> float:
        return 1 / CANDIDATES

    def played(self, config: Stored) -> str:
        return f"Channel {config['channel']['kind']}"

    def scored_rounds(self, results: Stored) -> str:
        split = results["config"]["evaluation"]["split"]
        sets = {rounds_of(results, name) if split == "test" else split: name for name in results["regimes"]}
        return ", ".join(f"{scored_count(results, regime):,} {name}" for name, regime in sets.items()) + " problems"

    def published_rows(self, results: Stored, regime: str) -> Iterator[tuple[str, ...]]:
        """A control has none."""
        config, data = results["config"], results["data"]
        required = {"channel.kind": "reinforce", "raven.distractors": "rules", "raven.problems": 10, "raven.ramp": 0}
        usual = follows_protocol(results, required)
        if usual and config["decompose"]["steps"] and "Expo-ood-L1" not in config["regimes"]:
            yield table5_row(data["message_length"], data["vocabulary"], config["raven"]["values"], regime)

    def cautions(self, results: Stored) -> Iterator[Caution]:
        low = {
            regime: [seed for seed, x in zip(results["seeds"], orders, strict=True) if x is not None and x < ORDERED]
            for regime, scores in results["regimes"].items()
            if (orders := scores.get("value_order"))
        }
        if seeds := sorted(set().union(*low.values())):
            text = (
                f"The sender has not learned the order of the values in {seeds_in_words(seeds)}: value_order is under "
                f"{ORDERED}. Such seeds score lower, so report them. The recipe raven:ramp gives the agents that order."
            )
            yield Caution("unordered values", text, [regime for regime in low if low[regime]], seeds)

    def language_details(self, transcript: Sequence[Stored], concepts: Sequence[str]) -> dict[str, Any]:
        return {"likeliest": likeliest_words(transcript, concepts)}

    def record_details(self, folder: RunFolder, seed: int) -> dict[str, Any]:
        """Table 6."""
        results = folder.results()
        if results["regimes"]["ID"]["cbm"][0] is None:
            return {}
        return {"likeliest_words": likeliest_words(folder.transcript("ID", seed), results["data"]["concepts"])}


def table5_row(length: int, vocabulary: int, values: int, regime: str) -> tuple[str, ...]:
    return "table5", WORLD, "reinforce", regime, f"M={length} V={vocabulary} N={values}"


SYSTEM = Raven()
