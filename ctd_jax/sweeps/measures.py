"""Helps a study to measure what its paper does, beyond a run's own scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from scipy import stats

from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.stages import stage_of
from ctd_jax.settings import Json
from ctd_jax.sweeps.studies import Measure

Transcript: TypeAlias = Sequence[Mapping[str, Json]]
Curves: TypeAlias = Mapping[str, float | None]
Scores: TypeAlias = dict[str, float | None]


def each_seed(score: Callable[[Transcript, Curves], Scores]) -> Measure:
    """Returns a `Cell.measure` that scores each seed. One that diverged gets None.

    Args:
        score: takes one seed's transcript and its last row of curves.
    """

    def measure(folder: RunFolder, regime: str) -> dict[str, list[Json]]:
        results = folder.results()
        last_rows = {row["seed"]: row for row in folder.curves(stage_of(results, regime)["name"])}
        by_seed = [
            {} if seed in results["diverged"][regime] else score(folder.transcript(regime, seed), last_rows[seed])
            for seed in results["seeds"]
        ]
        keys = dict.fromkeys(key for scores in by_seed for key in scores)
        return {key: [scores.get(key) for scores in by_seed] for key in keys}

    return measure


def language_of(transcript: Transcript) -> dict[tuple[str, ...], list[int]]:
    """Returns the message that was last sent for each phrase.

    Args:
        transcript: one seed's scored rounds.
    """
    return {tuple(row["phrase"]): row["message"] for row in transcript}


def spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    """Returns a rank correlation, or None if either side is constant.

    Args:
        first: `[n]` numbers.
        second: `[n]` numbers.
    """
    return float(stats.spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else None
