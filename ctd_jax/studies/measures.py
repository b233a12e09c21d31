"""What other papers measure beyond a run's scores. Each function takes one seed's transcript and its last curves."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy import stats

from ctd_jax import metrics

Rounds = Sequence[Mapping[str, Any]]
Curves = Mapping[str, Any]


def ease_of_teaching(rounds: Rounds, curves: Curves) -> dict[str, float | None]:
    """Li and Bowling's topsim takes every ordered pair of objects, each with itself too. Success is training's.

    `topsim_distinct` is ours with each object once. The scored rounds repeat objects, which raises it to about theirs.
    """
    language = _language(rounds)
    unshared = [[len(set(one) - set(other)) for other in language] for one in language]
    edits = cdist(list(language.values()), list(language.values()), scorer=Levenshtein.distance)
    lost = curves["train_task_loss"]
    return {
        "topsim_theirs": _spearman(np.ravel(unshared), edits.ravel()),
        "topsim_distinct": metrics.score(language.values(), language, shared_concepts=True)["topsim"],
        "success": None if lost is None else 1 - lost,
    }


def generalisation(rounds: Rounds, curves: Curves) -> dict[str, float | None]:
    """`fit` is the share of the last training rounds that were rebuilt."""
    return {"fit": curves.get("train_rebuilt")}


def zipf(rounds: Rounds, curves: Curves) -> dict[str, float | None]:
    """An input's value is its rank, from 0 for the most frequent.

    `length_excess` is the mean length in use, less what it would be if the messages were dealt to the inputs at random.
    """
    by_rank = sorted((int(phrase[0].partition("=")[2]), len(own)) for phrase, own in _language(rounds).items())
    ranks, lengths = np.array(by_rank).T
    return {
        "length_excess": float(np.average(lengths, weights=1 / (1 + ranks)) - lengths.mean()),
        "length_correlation": _spearman(-ranks, lengths),
    } | generalisation(rounds, curves)


def _language(rounds: Rounds) -> dict[tuple[str, ...], list[int]]:
    return {tuple(row["phrase"]): row["message"] for row in rounds}


def _spearman(first: np.ndarray, second: np.ndarray) -> float | None:
    return float(stats.spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else None


MEASURES: dict[str, Callable[[Rounds, Curves], dict[str, float | None]]] = {
    "ease-of-teaching": ease_of_teaching,
    "generalisation": generalisation,
    "zipf": zipf,
}
