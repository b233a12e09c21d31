"""Says in a sentence or two how a run did."""

from collections.abc import Mapping
from typing import Any

from ctd_jax.config.systems import system_of
from ctd_jax.reports.cautions import cautions
from ctd_jax.reports.scores import main_scores, scores_of
from ctd_jax.reports.spread import mean_and_sd

# A caution with one of these labels means that a seed learned nothing.
FAILURES = ("near chance", "untrained")


def verdict(results: Mapping[str, Any], regime: str, chance: Mapping[str, float | None]) -> str:
    """Gives a regime's accuracy beside chance, the state of its language, and how many seeds failed."""
    known, scores = scores_of(results), results["regimes"][regime]
    claims: dict[bool, str] = {}  # One about winning, and one about the language.
    for key in main_scores(results):
        if known[key].claim and (mean := mean_and_sd(scores.get(key, []))[0]) is not None:
            claim, level = known[key].claim.format(f"{mean:.1%}"), chance.get(key)
            wins = key.startswith("acc")
            claims.setdefault(wins, f"{claim}, where chance is {level:.1%}" if wins and level is not None else claim)
    about = system_of(results["config"]["world"]).regimes.get(regime)
    opening = f"In {regime} ({about})" if about else f"In {regime}"
    first, *others = list(claims.values()) or ["there is no accuracy to give"]
    sentences = [f"{opening}, {first}.", *(f"{claim[0].upper()}{claim[1:]}." for claim in others)]

    failed = {
        seed for one in cautions(results) if one.label in FAILURES and regime in one.regimes for seed in one.seeds
    }
    if failed := failed | set(results["diverged"][regime]):
        sentences.append(f"Training failed in {len(failed)} of {len(results['seeds'])} seeds.")
    return " ".join(sentences)
