"""What a run's results say of its stages and regimes. Imports no JAX."""

from collections.abc import Mapping
from typing import Any

from ctd_jax.config.systems import system_of

STAGE_LABELS = {"decompose": "DECOMPOSE", "compose": "COMPOSE", "scratch": "C/D"}
_PREFERRED = ("CtD", "CtD-ZS", "C/D", "D")


def label(stage: str) -> str:
    return STAGE_LABELS.get(stage, stage)


def stage_of(results: Mapping[str, Any], regime: str) -> dict[str, Any]:
    """Returns the stage whose checkpoint a regime scores."""
    return next(stage for stage in results["stages"] if regime in stage["regimes"])


def rounds_of(results: Mapping[str, Any], regime: str) -> str:
    """Returns the name of the rounds that a regime was scored on."""
    return stage_of(results, regime)["regimes"][regime]


def by_preference(results: Mapping[str, Any]) -> list[str]:
    """Returns the regimes, the most advanced first. Those of a user's own stages lead, from the last."""
    added_stages = [stage for stage in reversed(results["stages"]) if stage["name"] not in STAGE_LABELS]
    standard = system_of(results["config"]["world"]).regimes
    added = [name for stage in added_stages for name in stage["regimes"] if name not in standard]
    return [name for name in dict.fromkeys([*added, *_PREFERRED, *results["regimes"]]) if name in results["regimes"]]


def scored_count(results: Mapping[str, Any], regime: str) -> int:
    """Returns how many rounds a regime was scored on. A set of problems may have fewer than were asked for."""
    if counts := results["data"].get("scored_rounds"):  # A setup plays whole passes over its rows.
        return counts[regime]
    limit, split = (results["config"]["evaluation"][key] for key in ("rounds", "split"))
    scored = rounds_of(results, regime) if split == "test" else split
    return min(limit, results["data"].get("problems", {}).get(scored, limit))
