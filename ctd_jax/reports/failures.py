"""Answers where a run fails: its accuracy by concept and by phrase, over all seeds, and what chance would give."""

import collections
import functools
import random
from collections.abc import Mapping, Sequence
from typing import Any

from ctd_jax import metrics
from ctd_jax.data.concepts import seeds_differ_in_concepts
from ctd_jax.reports.cautions import chance_of
from ctd_jax.runs.folder import RunFolder

MAX_SEEDS = 20
MAX_ROWS = 30  # The worst of the concepts, and of the phrases.
ACCURACIES = ("acc", "acc_hard", "acc_binary")
MAX_SHUFFLED = 2000


def failures_of(folder: RunFolder, regime: str, results: Mapping[str, Any]) -> dict[str, Any] | None:
    seeds = [seed for seed in results["seeds"] if seed not in results["diverged"][regime]][:MAX_SEEDS]
    if not seeds:
        return None
    if seeds_differ_in_concepts(results["data"]):
        seeds = seeds[:1]
    asked, wrong = collections.Counter[tuple[str, ...]](), collections.Counter[tuple[str, ...]]()
    for seed in seeds:
        for row in folder.transcript(regime, seed):
            asked[tuple(row["phrase"])] += 1
            wrong[tuple(row["phrase"])] += not row["correct"]
    singles = folder.singles(regime)
    named = singles["concepts"] if singles else {}
    concepts = {
        name: {"name": name, "rounds": 0, "wrong": 0, "pictures": named.get(name)}
        for name in results["data"]["concepts"]
    }
    for phrase, count in asked.items():
        for name in concepts.keys() & phrase:
            concepts[name]["rounds"] += count
            concepts[name]["wrong"] += wrong[phrase]
    phrases = [{"name": ", ".join(own), "rounds": count, "wrong": wrong[own]} for own, count in asked.items()]
    return {
        "regime": regime,
        "seeds": len(seeds),
        "rounds": asked.total(),
        "wrong": wrong.total(),
        "concepts": _worst([own for own in concepts.values() if own["rounds"] or own["pictures"]]),
        "phrases": _worst(phrases) if max(map(len, asked)) > 1 else None,
        "gallery": folder.gallery(regime),
        "singles": singles,
    }


def _worst(rows: list[dict[str, Any]]) -> dict[str, Any]:
    def errors(row: Mapping[str, Any]) -> float:
        right, count = row.get("pictures") or (1, 1)
        return max(row["wrong"] / max(row["rounds"], 1), 1 - right / count)

    return {"rows": sorted(rows, key=errors, reverse=True)[:MAX_ROWS], "count": len(rows)}


def chance_levels(folder: RunFolder, regime: str, results: Mapping[str, Any]) -> dict[str, float | None]:
    """A language's chance level is the score of the first seed's messages, dealt to its rounds at random."""
    levels: dict[str, float | None] = {key: chance_of(results, regime, key) for key in ACCURACIES}
    seeds = [seed for seed in results["seeds"] if seed not in results["diverged"][regime]]
    rounds: Sequence[Any] = folder.transcript(regime, seeds[0])[:MAX_SHUFFLED] if seeds else ()
    if rounds and rounds[0]["phrase"] and rounds[0]["message"] is not None:
        levels |= _shuffled(*(tuple(tuple(row[name]) for row in rounds) for name in ("message", "phrase")))
    return levels | {"single_acc": (folder.singles(regime) or {}).get("chance")}


@functools.lru_cache(16)  # The report and the summary both ask.
def _shuffled(messages: Sequence[tuple], phrases: Sequence[tuple]) -> dict[str, float | None]:
    return metrics.score(random.Random(0).sample(messages, len(messages)), phrases, shared_concepts=True)
