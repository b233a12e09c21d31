"""rule-RAVEN, as the rest of the package sees it. Imports no JAX."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ctd_jax.config.systems import Caution, Rule, Stored, System, seeds_in_words
from ctd_jax.reports.protocol import follows_protocol
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import rounds_of, scored_count
from ctd_jax.settings import Settings
from ctd_jax.settings.sections import OPENINGS
from ctd_jax.zoo.rule_raven.display import draw_panel, likeliest_words
from ctd_jax.zoo.rule_raven.problems import CANDIDATES, as_values
from ctd_jax.zoo.rule_raven.settings import WORLD, raven_of

if TYPE_CHECKING:
    from ctd_jax.games import Game
    from ctd_jax.training.binding import Modules
    from ctd_jax.training.stage import Stage
    from ctd_jax.zoo.rule_raven.experiment import RavenExperiment

ORDERED = 0.5  # `value_order` ends near 1 where a sender learns the order of the values, and near 0 where not.
REGIMES = ("ID", "Inpo-ood", "Expo-ood-L2", "Expo-ood-L1")


class Raven(System):
    regimes = REGIMES
    foreign = (
        *("game.", "compose.targets", "training.pooled", "training.balanced", "evaluation.all_phrases"),
        "evaluation.reuse",
        *(f"data.{key}" for key in ("source", "strict", "mirror", "blank", "mixed", "shift", "back", "attr", "image")),
        *(f"data.{key}" for key in ("jitter", "pattern", "group", "split", "bins", "features", "tags")),
        *("data.missing", "data.empty_tags", "data.sheet"),
        *("data.values", "data.held_out", "data.power_law", "data.wide_input", "channel.network"),
        "agents.kind",
        *("agents.self_check", "data.concept_per_place", "channel.roles", "decompose.oracle", "discovery."),
        *("scratch.", "decompose.temperature_factor", "compose.temperature_factor"),
        *(f"agents.{key}" for key in ("encoder", "layers", "pos", "hidden", "centre", "similarity", "lstm", "conv")),
        *(f"channel.{key}" for key in (*OPENINGS, "stop", "merge", "split", "hidden", "end_token", "temperature")),
        *(f"{stage}.{agent}_pool" for stage in ("decompose", "compose") for agent in ("sender", "receiver")),
    )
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

    def checked_inputs(self, inputs: np.ndarray, settings: Settings) -> np.ndarray:
        return as_values(inputs, raven_of(settings).values)

    def unread(self, settings: Settings, regimes: Sequence[str], inputs: str) -> Iterator[Rule]:
        kind = settings.channel.kind
        why = f"the channel is {kind}"
        yield kind in ("reinforce", "silent"), "agents.latent logit_scale decompose.targets", why
        yield kind != "reinforce", "raven.hidden samples closing_token sampled_feedback", why
        yield (
            raven_of(settings).samples > 1,
            "channel.baseline_decay",
            "a message's baseline is the other samples' loss",
        )
        yield raven_of(settings).distractors != "i-raven", "raven.redraw", "the distractors are by rules"
        yield raven_of(settings).values <= 20, "raven.scaled_pretraining", "raven.values is at most 20"
        first_stage = "decompose.steps learning_rate rounds targets validations freeze"
        first_stage += " raven.shared_pretraining scaled_pretraining restarts"
        yield kind == "silent", f"{first_stage} compose.load", why
        yield bool(settings.compose.init_from), first_stage, "compose.init_from takes the place of the first stage"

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
