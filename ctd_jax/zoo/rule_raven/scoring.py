"""Turns played problems into transcripts, and transcripts into a regime's results."""

import collections
from typing import Any

import numpy as np

from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.topography import numeric_topsim
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import LANGUAGE_KEYS
from ctd_jax.training.played import Played
from ctd_jax.training.scoring import GALLERY_WORDS, Transcript, by_key, keep_channel, language_scores
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take
from ctd_jax.training.trainer import Trainer
from ctd_jax.zoo.rule_raven.order import senders_orders
from ctd_jax.zoo.rule_raven.problems import Problems
from ctd_jax.zoo.rule_raven.rules import concept_names

RESULT_KEYS = ("acc", "message_length", *LANGUAGE_KEYS, "topsim_panels")
SHOWN = 2  # Right problems in a report, and as many wrong ones.


def score_regime(
    regime: str,
    trainer: Trainer,
    problems: Problems,
    played: Played,
    rows: slice,
    selected: Selected,
    folder: RunFolder,
) -> dict[str, list[Any]]:
    """Writes the transcripts of the seeds in `rows`. Returns one value per seed for each key; None if it diverged."""
    channel, seeds = trainer.learner.game.channel, trainer.settings.seeds
    played, summaries = take(played, rows), keep_channel(channel, selected, regime, folder)
    scores: dict[int, dict[str, Any]] = {}
    for row in np.flatnonzero(~selected.diverged).tolist():
        transcript = transcribe(problems, take(played, row), channel.has_words)
        folder.write_transcript(regime, seeds[row], transcript)
        if not scores:
            folder.write_gallery(regime, _gallery(problems, seeds[row], transcript))
        scores[row] = score_transcript(transcript) | summaries[row]
    orders = senders_orders(trainer.settings.raven, selected) if channel.has_words else [None] * len(selected.step)
    return by_key([scores.get(row, {}) for row in range(len(seeds))], RESULT_KEYS) | {"value_order": orders}


def transcribe(problems: Problems, played: Played, has_words: bool) -> Transcript:
    """Returns one seed's record. `panels` holds the 24 values of the sender's two rows."""
    correct, count = played.correct, len(played.scores)
    table = {
        "phrase": list(map(concept_names, problems.rules[:count].tolist())),
        "panels": problems.rows[:count, :2].reshape(count, -1).tolist(),
        "message": played.messages if has_words else [None] * count,
        "correct": correct.tolist(),
        "choice": np.where(correct, 0, 1 + played.scores[:, 1:].argmax(axis=1)).tolist(),
    }
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def score_transcript(transcript: Transcript) -> dict[str, Any]:
    phrases, panels, messages, correct = (
        [row[name] for row in transcript] for name in ("phrase", "panels", "message", "correct")
    )
    scores: dict[str, Any] = {"acc": float(np.mean(correct))}
    if messages[0] is not None:
        scores["message_length"] = float(np.mean(list(map(len, messages))))
        scores |= language_scores(messages, phrases)
        scores["topsim_panels"] = numeric_topsim(encode(messages, "messages"), np.array(panels))
    return scores


def _gallery(problems: Problems, seed: int, transcript: Transcript) -> dict[str, Any]:
    right, wrong = ([n for n, row in enumerate(transcript) if row["correct"] == value] for value in (True, False))
    rounds = [
        {"round": n, "rows": problems.rows[n].tolist(), "candidates": problems.candidates[n].tolist()}
        for n in right[:SHOWN] + wrong[:SHOWN]
    ]
    uses = collections.Counter(word for row in transcript for word in set(row["message"] or ()))
    dictionary = [{"word": word, "objects": []} for word, _ in uses.most_common(GALLERY_WORDS)]
    return {"seed": seed, "rounds": rounds, "dictionary": dictionary}
