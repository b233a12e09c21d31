"""Turns one seed's played rounds into a transcript, and a transcript into scores."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ctd_jax import metrics
from ctd_jax.errors import UserError
from ctd_jax.games import Interaction
from ctd_jax.settings import Json
from ctd_jax.settings.registry import Registry
from ctd_jax.training.binding import Modules

if TYPE_CHECKING:
    from pandas import DataFrame

Transcript = list[dict[str, Json]]  # A dict for each round.
Scores = dict[str, float | None]
Metric = Callable[["DataFrame"], float | None]

GALLERY_WORDS = 100
TURN_KEYS = ("cbm", "exact", "ami", "topsim")  # The scores that each turn of a conversation also gets alone.

METRICS: Registry[Callable[..., float | None]] = Registry(
    "metrics", {}, "The scores that the key `metrics` may list. Each is a function of one seed's transcript."
)


def messages_of(interaction: Interaction, agents: Modules) -> list[list[int]] | None:
    """Returns each round's words over all turns, or None if there are none.

    Each further channel's words are numbered after those of the channels before it.
    """
    turns = [turn for turn in interaction.turns if agents[turn.channel].has_words]
    channels = list(dict.fromkeys(turn.channel for turn in turns))
    offsets = dict(
        zip(channels, np.cumsum([0, *(agents[name].vocabulary for name in channels)]).tolist(), strict=False)
    )
    by_turn = [[[offsets[turn.channel] + word for word in words] for words in turn.word_lists] for turn in turns]
    return [[word for words in parts for word in words] for parts in zip(*by_turn, strict=True)] if turns else None


def transcribe(
    interaction: Interaction,
    agents: Modules,
    phrases: Sequence[Sequence[str]] | None,
    further: Mapping[str, np.ndarray] | None = None,
) -> Transcript:
    """Returns the record of one seed's rounds, with any `further` columns. A conversation has one for each turn."""
    count, correct = len(interaction.task_loss), interaction.correct
    table: dict[str, Sequence[Json]] = {
        "phrase": phrases or [[]] * count,
        "message": messages_of(interaction, agents) or [None] * count,
        "correct": [None] * count if correct is None else correct.astype(bool).tolist(),
    }
    if len(interaction.turns) > 1:
        table["speakers"] = [[turn.speaker for turn in interaction.turns]] * count
        for number, turn in enumerate(interaction.turns, 1):
            table[f"turn_{number}"] = turn.word_lists if agents[turn.channel].has_words else [None] * count
    if interaction.scores is not None:
        table["choice"] = np.where(correct, 0, 1 + interaction.scores[:, 1:].argmax(axis=1)).tolist()
    for name, column in (*interaction.values.items(), *interaction.columns.items(), *(further or {}).items()):
        if name in table:
            raise UserError(f"A game's value is named {name}, as a column of the transcript is; rename it.")
        table[name] = column.tolist()
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def score_language(transcript: Transcript) -> Scores:
    """Returns the length of the messages and, where rounds have phrases, the language scores."""
    messages, phrases = ([row[name] for row in transcript] for name in ("message", "phrase"))
    if messages[0] is None:
        return {}
    scores: Scores = {"message_length": float(np.mean(list(map(len, messages))))}
    if not any(phrases):
        return scores
    for turn in (name for name, words in transcript[0].items() if name.startswith("turn_") and isinstance(words, list)):
        alone = language_scores([row[turn] for row in transcript], phrases)
        scores |= {f"{key}_{turn}": alone[key] for key in TURN_KEYS}
    return scores | language_scores(messages, phrases)


def language_scores(messages: Sequence[Sequence[int]], phrases: Sequence[Sequence[str]]) -> Scores:
    scores = metrics.score(messages, phrases, shared_concepts=True)
    if len(set(map(len, phrases))) > 1:  # Place j of a partial phrase is not attribute j.
        scores |= dict.fromkeys(("posdis", "bosdis", "topsim", "synonymy", "homonymy", "word_order_freedom"))
    return scores


def score_rounds(interaction: Interaction, transcript: Transcript) -> Scores:
    """Returns what any game is scored by: its accuracy, its loss, the means of its values, and its language."""
    means = {"acc": interaction.correct, "task_loss": interaction.task_loss}
    scores = {name: None if x is None else _finite(np.mean(x)) for name, x in {**means, **interaction.values}.items()}
    return scores | score_language(transcript)


def apply_metrics(chosen: Mapping[str, Metric], transcript: Transcript, scores: Scores) -> Scores:
    """Returns `scores` with those of a user's metrics, each of which gets the transcript as a DataFrame."""
    if not chosen:
        return scores
    from pandas import DataFrame  # It takes a while to load, which a run need not wait for.

    for name, metric in chosen.items():
        if name in scores:
            raise UserError(f"The metric {name} has the name of another score; rename it.")
        value = metric(DataFrame(transcript))
        if not (value is None or isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()):
            raise UserError(f"The metric {name} gave a {type(value).__name__}; return one number, or None.")
        scores = scores | {name: None if value is None else _finite(value)}
    return scores


def by_key(scores: Sequence[Scores], keys: Sequence[str] = ()) -> dict[str, list[float | None]]:
    """Turns each seed's scores into one value per seed for `keys` and any others; None where a seed has none."""
    names = dict.fromkeys([*keys, *(name for seed_scores in scores for name in seed_scores)])
    return {name: [seed_scores.get(name) for seed_scores in scores] for name in names}


def _finite(value: float | np.floating) -> float | None:
    return float(value) if math.isfinite(value) else None
