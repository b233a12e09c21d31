"""What a reader must know before trusting a run's scores: training that failed, and shared luck."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ctd_jax.config.systems import Caution, seeds_in_words, system_of
from ctd_jax.reports.baselines import defeats
from ctd_jax.reports.spread import mean_and_sd
from ctd_jax.runs.stages import label, stage_of

NEAR_CHANCE = 0.1  # Of the way from chance to 1, or two standard errors if that is more.


def cautions(results: Mapping[str, Any]) -> list[Caution]:
    of_system = system_of(results["config"]["world"]).cautions(results)
    return [
        *_untrained(results),
        *_near_chance(results),
        *_restarted(results),
        *of_system,
        *_found(results),
        *defeats(results),
        *_capped(results),
    ]


def kept_starts(results: Mapping[str, Any]) -> Iterator[str]:
    """Says where a stage that follows another kept its first state, so that its scores are that other stage's."""
    untrained = list(_untrained(results))
    for regime in results["selected_step"]:
        stage = stage_of(results, regime)
        warned = {seed for caution in untrained if regime in caution.regimes for seed in caution.seeds}
        seeds = [seed for seed in _kept_step_0(results, regime) if seed not in warned]
        if seeds and stage["start"] and stage["steps"]:
            yield (
                f"{label(stage['name'])} kept step 0 in {seeds_in_words(seeds)}: no later step did better on "
                f"validation, so there {regime} scores the agents as {label(stage['start'])} left them."
            )


def _kept_step_0(results: Mapping[str, Any], regime: str) -> list[int]:
    """A seed that diverged has a warning of its own."""
    steps = zip(results["seeds"], results["selected_step"][regime], strict=True)
    return [seed for seed, step in steps if step == 0 and seed not in results["diverged"][regime]]


def _untrained(results: Mapping[str, Any]) -> Iterator[Caution]:
    by_accuracy = results["config"]["training"]["select_by"] in ("accuracy", "ranking")
    cure = "Validation accuracy did not rise beyond noise" if by_accuracy else "Try training.select_by=accuracy"
    cold = results["untrained"]
    for stage, seeds in cold.items():
        if seeds:
            text = f"{label(stage)} kept its random weights of step 0 in {seeds_in_words(seeds)}. {cure}"
            regimes = [regime for regime in results["regimes"] if stage_of(results, regime)["name"] == stage]
            yield Caution("untrained", f"{text}; see curves/{stage}.csv.", regimes, seeds)
    yield from _still_untrained(results, cold)


def _still_untrained(results: Mapping[str, Any], cold: Mapping[str, list[int]]) -> Iterator[Caution]:
    """A stage that keeps its first state has random weights too, if the stage before left it those."""
    untrained = dict(cold)
    for stage in results["stages"]:
        regimes = [regime for regime in stage["regimes"] if regime in results["regimes"]]
        if regimes and stage["name"] not in cold:
            kept = set(_kept_step_0(results, regimes[0]))
            untrained[stage["name"]] = seeds = [seed for seed in untrained.get(stage["start"], ()) if seed in kept]
            if seeds:
                kept_from = f"kept the random weights of {label(stage['start'])}"
                text = f"{label(stage['name'])} {kept_from} in {seeds_in_words(seeds)}."
                yield Caution("untrained", text, regimes, seeds)


def chance_of(results: Mapping[str, Any], regime: str, key: str = "acc") -> float | None:
    """Returns what a receiver gets with no message. Where a run did not measure that, it is what a guess gets."""
    config = results["config"]
    guess = 0.5 if key == "acc_binary" else system_of(config["world"]).chance(config)
    return mean_and_sd(results["regimes"][regime].get(f"{key}_chance", ()))[0] or guess


def _near_chance(results: Mapping[str, Any]) -> Iterator[Caution]:
    for regime, scores in results["regimes"].items():
        if (chance := chance_of(results, regime)) is None:
            continue
        noise = 2 * math.sqrt(chance * (1 - chance) / results["config"]["evaluation"]["rounds"])
        limit = chance + max(NEAR_CHANCE * (1 - chance), noise)
        accuracies = zip(results["seeds"], scores["acc"], strict=True)
        if seeds := [seed for seed, acc in accuracies if acc is not None and acc < limit]:
            text = (
                f"{regime} ends near chance in {seeds_in_words(seeds)}: ACC is under {limit:.2f}, and with no message"
            )
            yield Caution("near chance", f"{text} it is {chance:.2f}.", [regime], seeds)


def _capped(results: Mapping[str, Any]) -> Iterator[Caution]:
    """Finds the seeds that were still improving when DECOMPOSE reached its cap."""
    keys, regimes = results["config"]["decompose"], results["regimes"]
    if "D" in regimes and 0 < keys.get("patience", 0) < keys["steps"]:
        steps = zip(results["seeds"], results["selected_step"]["D"], strict=True)
        if seeds := [seed for seed, step in steps if step > keys["steps"] - keys["patience"]]:
            text = f"DECOMPOSE was still improving at its cap of {keys['steps']:,} steps in {seeds_in_words(seeds)}."
            yield Caution("capped", f"{text} Raise decompose.steps.", list(regimes), seeds)


def _restarted(results: Mapping[str, Any]) -> Iterator[Caution]:
    for stage, counts in results.get("restarts", {}).items():
        if seeds := [seed for seed, count in zip(results["seeds"], counts, strict=True) if count]:
            text = f"{label(stage)} failed on validation and started again in {seeds_in_words(seeds)}."
            count = f"That makes {sum(counts) + len(counts)} starts for {len(counts)} seeds; report both."
            yield Caution("restarted", f"{text} {count}", list(results["regimes"]), seeds)


def _found(results: Mapping[str, Any]) -> Iterator[Caution]:
    found, regimes, seeds = results["data"].get("found"), list(results["regimes"]), results["seeds"]
    if found and len(seeds) > 1 and "seeds" not in found:
        text = "These seeds share one first stage, so their spread leaves out its luck. A new run gives each its own."
        yield Caution("one first stage", text, regimes, seeds)
    if found and not found["scored_on_labels"]:
        text = "The data have no labels, so the concepts are those that the run found. D's ACC is on these, and the"
        yield Caution("no labels", f"{text} other regimes' is on telling single objects apart.", regimes, seeds)
