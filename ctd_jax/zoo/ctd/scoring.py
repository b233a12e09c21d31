"""Turns played rounds into transcripts, and transcripts into a regime's results."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from ctd_jax.games import Interaction
from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.matching import best_matching, exact_rounds
from ctd_jax.metrics.roles import exact_ordered
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json
from ctd_jax.settings.schema import LANGUAGE_KEYS
from ctd_jax.training.state import take
from ctd_jax.training.transcripts import Scores, Transcript, score_language, transcribe
from ctd_jax.zoo.ctd.gallery import make_gallery
from ctd_jax.zoo.ctd.task import WorldTask

RESULT_KEYS = ("acc", "acc_hard", "acc_binary", "message_length", *LANGUAGE_KEYS)
ACCURACIES = {  # Each is the mean of this column of a transcript.
    "acc": "correct",
    "acc_no_mirror": "correct_no_mirror",
    "acc_hard": "correct_hard",
    "acc_binary": "binary",
    "acc_rebuilt": "rebuilt",
}


def score_seeds(
    regime: str,
    task: WorldTask,
    played: tuple[Interaction, Interaction],
    diverged: np.ndarray,
    folder: RunFolder,
    known: dict[bytes, Scores],
) -> list[Scores]:
    """Writes each seed's transcript and returns its scores, which are none if it diverged.

    `known` gathers the scores of each transcript by its digest, since CtD often keeps the zero-shot state.
    """
    scores: list[Scores] = []
    further = [name for name in played[0].values if name not in (*ACCURACIES, *ACCURACIES.values())]
    for seed, transcript in zip(task.settings.seeds, transcripts_of(task, *played, diverged), strict=True):
        if transcript:
            folder.write_transcript(regime, seed, transcript)
            if not any(scores):
                folder.write_gallery(regime, make_gallery(task, seed, transcript))
            if (digest := hashlib.sha256(json.dumps(transcript).encode()).digest()) not in known:
                means = {name: float(np.mean([row[name] for row in transcript])) for name in further}
                known[digest] = means | score_transcript(transcript, task.world.roles)
        scores.append(known[digest] | task.chance if transcript else {})
    return scores


def transcripts_of(
    task: WorldTask, played: Interaction, hard: Interaction, diverged: np.ndarray
) -> Iterator[Transcript]:
    """Yields each seed's record of the scored rounds, which is empty for a seed that diverged."""
    rounds, values = task.scored_rounds[0], dict(played.values)
    phrases = [task.world.names(phrase) for phrase in rounds.phrases]
    columns = {"correct_hard": hard.correct} | ({"binary": values.pop("acc_binary")} if "acc_binary" in values else {})
    if task.settings.data.mirror_distractors and task.world.roles > 1 and rounds.phrases.shape[1] > 1:
        distractors = np.where(task.mirrors, -np.inf, played.scores[..., 1:])
        columns["correct_no_mirror"] = played.scores[..., 0] > distractors.max(axis=-1)
    if task.same_object.any():
        columns["same_object"] = np.broadcast_to(task.same_object, played.correct.shape)
    for row, lost in enumerate(diverged):
        interaction = take(played.replace(values=values), row)
        yield [] if lost else transcribe(interaction, task.agents, phrases, take(columns, row))


def score_transcript(transcript: Transcript, roles: int = 1) -> Scores:
    columns = {name: [row[name] for row in transcript] for name in transcript[0]}
    scores = _accuracies(columns) | score_language(transcript)
    if columns["message"][0] is not None:
        scores |= _exact_by_kind(columns["message"], columns["phrase"])
        if roles > 1 and len(lengths := set(map(len, columns["phrase"]))) == 1 and min(lengths) % roles == 0:
            scores["exact_ordered"] = exact_ordered(columns["message"], columns["phrase"], roles)
    return scores


def _accuracies(columns: dict[str, list[Json]]) -> Scores:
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
