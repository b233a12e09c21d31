"""What the scoring of every system shares."""

from collections.abc import Sequence
from typing import Any

from ctd_jax import metrics
from ctd_jax.channels import Channel
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take

GALLERY_WORDS = 100
Transcript = list[dict[str, Any]]


def language_scores(messages: Sequence[Sequence[int]], phrases: Sequence[Sequence[str]]) -> dict[str, Any]:
    scores = metrics.score(messages, phrases, shared_concepts=True)
    if len(set(map(len, phrases))) > 1:  # Place j of a partial phrase is not attribute j.
        scores |= dict.fromkeys(("posdis", "bosdis", "topsim", "synonymy", "homonymy", "word_order_freedom"))
    return scores


def keep_channel(channel: Channel, selected: Selected, regime: str, folder: RunFolder) -> list[dict[str, float]]:
    """Saves the code words if the channel has any, and returns its own results for each seed."""
    params, stats = (selected.variables[name].get("channel", {}) for name in ("params", "stats"))
    if channel.has_codebook:
        folder.write_code_words(regime, params["words"])
    return [channel.summary(take(stats, row)) for row in range(len(selected.step))]


def by_key(scores: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, list[Any]]:
    """Turns each seed's scores into one value per seed for `keys` and any others; None where a seed has none."""
    return {
        key: [own.get(key) for own in scores] for key in dict.fromkeys([*keys, *(k for own in scores for k in own)])
    }
