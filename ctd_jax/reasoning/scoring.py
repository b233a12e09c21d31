"""Turns played problems into transcripts, and transcripts into a regime's results."""

import collections
from typing import Any

import numpy as np

from ctd_jax import metrics
from ctd_jax.folder import RunFolder
from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.topography import numeric_topsim
from ctd_jax.reasoning.problems import Problems
from ctd_jax.reasoning.rules import concept_names
from ctd_jax.settings import Settings
from ctd_jax.training.evaluation import Played
from ctd_jax.training.gallery import WORDS
from ctd_jax.training.loop import Selected
from ctd_jax.training.scoring import LANGUAGE_KEYS, Transcript
from ctd_jax.training.store import take

RESULT_KEYS = ("acc", "message_length", *LANGUAGE_KEYS, "topsim_panels")
SHOWN = 2  # Right problems in a report, and as many wrong ones.


def score_regime(
    regime: str,
    settings: Settings,
    problems: Problems,
    played: Played,
    rows: slice,
    selected: Selected,
    folder: RunFolder,
) -> dict[str, list[Any]]:
    """Writes the transcripts of the seeds in `rows`. Returns one value per seed for each key; None if it diverged."""
    if settings.channel.kind == "codebook":
        folder.write_code_words(regime, selected.variables["params"]["channel"]["words"])
    played = take(played, rows)
    scores: dict[int, dict[str, Any]] = {}
    for row in np.flatnonzero(~selected.diverged).tolist():
        transcript = transcribe(problems, take(played, row), has_words=settings.channel.kind != "silent")
        folder.write_transcript(regime, settings.seeds[row], transcript)
        if not scores:
            folder.write_gallery(regime, _gallery(problems, settings.seeds[row], transcript))
        scores[row] = score_transcript(transcript)
    return {key: [scores.get(row, {}).get(key) for row in range(settings.num_seeds)] for key in RESULT_KEYS}


def transcribe(problems: Problems, played: Played, has_words: bool) -> Transcript:
    """Returns one seed's record. `panels` holds the 24 values of the sender's two rows."""
    correct, count = played.correct, len(played.scores)
    messages = [words[mask].tolist() for words, mask in zip(played.words, played.mask, strict=True)]
    table = {
        "phrase": list(map(concept_names, problems.rules[:count].tolist())),
        "panels": problems.rows[:count, :2].reshape(count, -1).tolist(),
        "message": messages if has_words else [None] * count,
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
        scores |= metrics.score(messages, phrases)
        scores["topsim_panels"] = numeric_topsim(encode(messages, "messages"), np.array(panels))
    return scores


def _gallery(problems: Problems, seed: int, transcript: Transcript) -> dict[str, Any]:
    right, wrong = ([n for n, row in enumerate(transcript) if row["correct"] == value] for value in (True, False))
    rounds = [
        {"round": n, "rows": problems.rows[n].tolist(), "candidates": problems.candidates[n].tolist()}
        for n in right[:SHOWN] + wrong[:SHOWN]
    ]
    uses = collections.Counter(word for row in transcript for word in set(row["message"] or ()))
    dictionary = [{"word": word, "objects": []} for word, _ in uses.most_common(WORDS)]
    return {"seed": seed, "rounds": rounds, "dictionary": dictionary}
