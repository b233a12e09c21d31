"""Turns played rounds into transcripts, and transcripts into a regime's results."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.matching import best_matching, exact_rounds
from ctd_jax.metrics.roles import exact_ordered
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import LANGUAGE_KEYS
from ctd_jax.training.played import Played
from ctd_jax.training.scoring import Transcript, by_key, keep_channel, language_scores
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take
from ctd_jax.zoo.ctd.gallery import make_gallery
from ctd_jax.zoo.ctd.trainer import RoundTrainer

RESULT_KEYS = ("acc", "acc_hard", "acc_binary", "message_length", *LANGUAGE_KEYS)
ACCURACIES = {  # Each is the mean of this column of a transcript.
    "acc": "correct",
    "acc_no_mirror": "correct_no_mirror",
    "acc_hard": "correct_hard",
    "acc_binary": "binary",
    "acc_rebuilt": "rebuilt",
}


def play_regime(trainer: RoundTrainer, selected: Selected) -> tuple[Played, ...]:
    """Plays the scored rounds, with uniform distractors and with hard ones."""
    return trainer.play_scored(trainer.placement.scatter(selected.variables))


def score_regime(
    regime: str,
    trainer: RoundTrainer,
    selected: Selected,
    played: tuple[Played, Played],
    folder: RunFolder,
    known: dict[bytes, dict[str, Any]] | None = None,
) -> dict[str, list[Any]]:
    """Writes each seed's transcript and returns one value per seed for each key; None if the seed diverged.

    `known` gathers the scores of each transcript by its digest, since CtD often keeps the zero-shot state.
    """
    summaries = keep_channel(trainer.learner.game.channel, selected, regime, folder)
    scores: list[dict[str, Any]] = []
    known = {} if known is None else known
    for seed, summary, transcript in zip(
        trainer.settings.seeds, summaries, transcribe(trainer, selected, *played), strict=True
    ):
        if transcript:
            folder.write_transcript(regime, seed, transcript)
            if not any(scores):
                folder.write_gallery(regime, make_gallery(trainer, seed, transcript))
            if (digest := hashlib.sha256(json.dumps(transcript).encode()).digest()) not in known:
                known[digest] = score_transcript(transcript, trainer.world.roles)
        scores.append(known[digest] | trainer.chance | summary if transcript else {})
    return by_key(scores, RESULT_KEYS)


def transcribe(trainer: RoundTrainer, selected: Selected, played: Played, hard: Played) -> Iterator[Transcript]:
    """Yields each seed's record of the scored rounds, which is empty for a seed that diverged."""
    rounds = trainer.scored_rounds[0]
    phrases = [trainer.world.names(phrase) for phrase in rounds.phrases]
    correct = played.correct
    columns = {
        "correct": correct,
        "correct_hard": hard.correct,
        "choice": np.where(correct, 0, 1 + played.scores[..., 1:].argmax(axis=-1)),
    }
    columns |= {name: own > 0.5 for name, own in (played.marks or {}).items()}
    if trainer.learner.game.labels_candidates:
        columns["binary"] = played.binary
    if trainer.settings.data.mirror_distractors and trainer.world.roles > 1 and rounds.phrases.shape[1] > 1:
        rivals = np.where(trainer.mirrors, -np.inf, played.scores[..., 1:])
        columns["correct_no_mirror"] = played.scores[..., 0] > rivals.max(axis=-1)
    if trainer.same_object.any():
        columns["same_object"] = np.broadcast_to(trainer.same_object, correct.shape)

    def transcript(seed: int) -> Transcript:
        has_words = trainer.learner.game.channel.has_words
        table: dict[str, list[Any]] = {
            "phrase": phrases,
            "message": take(played, seed).messages if has_words else [None] * len(phrases),
        }
        table |= {name: values[seed].tolist() for name, values in columns.items()}
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    return ([] if diverged else transcript(seed) for seed, diverged in enumerate(selected.diverged))


def score_transcript(transcript: Transcript, roles: int = 1) -> dict[str, Any]:
    columns = {name: [row[name] for row in transcript] for name in transcript[0]}
    scores: dict[str, Any] = _accuracies(columns)
    if columns["message"][0] is not None:
        scores["message_length"] = float(np.mean([len(message) for message in columns["message"]]))
        scores |= language_scores(columns["message"], columns["phrase"])
        scores |= _exact_by_kind(columns["message"], columns["phrase"])
        if roles > 1 and len(lengths := set(map(len, columns["phrase"]))) == 1 and min(lengths) % roles == 0:
            scores["exact_ordered"] = exact_ordered(columns["message"], columns["phrase"], roles)
    return scores


def _accuracies(columns: dict[str, list[Any]]) -> dict[str, float | None]:
    """Rounds in which both agents saw the same object count in none of these, and have a score of their own."""
    apart = np.array(columns.get("same_object", [False] * len(columns["message"])))
    scores = {
        key: None if apart.all() else float(np.mean(columns[name], where=~apart))
        for key, name in ACCURACIES.items()
        if name in columns
    }
    if apart.any():
        scores["acc_same_object"] = float(np.mean(columns["correct"], where=apart))
        scores["same_object_share"] = float(apart.mean())
    return scores


def _exact_by_kind(messages: list[list[int]], phrases: list[list[str]]) -> dict[str, float]:
    """Returns `exact` for each length of phrase if they differ, and for the phrases that repeat a concept if any do."""
    lengths = np.array(list(map(len, phrases)))
    kinds = {f"exact_length_{length}": lengths == length for length in np.unique(lengths) if np.ptp(lengths)}
    if (repeated := lengths > [len(set(phrase)) for phrase in phrases]).any():
        kinds["exact_repeated"] = repeated
    if not kinds:
        return {}
    corpus = encode(messages, "messages"), encode(phrases, "phrases")
    exact = exact_rounds(*corpus, best_matching(*corpus))
    return {key: float(exact[rounds].mean()) for key, rounds in kinds.items()}
