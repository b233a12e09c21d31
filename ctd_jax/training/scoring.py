"""Turns played rounds into transcripts, and transcripts into a regime's results."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctd_jax import metrics
from ctd_jax.folder import RunFolder
from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.matching import best_matching, exact_rounds
from ctd_jax.training.evaluation import Played
from ctd_jax.training.gallery import make_gallery
from ctd_jax.training.loop import Selected
from ctd_jax.training.stage import Stage

Transcript = list[dict[str, Any]]

LANGUAGE_KEYS = (
    *("exact", "ami", "ami_max", "ami_bag", "posdis", "bosdis", "ci"),
    *("cbm", "cbm_ambiguous", "cbm_paraphrase", "cbm_unmatched", "topsim", "num_words", "num_messages"),
)
RESULT_KEYS = ("acc", "acc_hard", "acc_binary", "message_length", *LANGUAGE_KEYS)


def play_regime(stage: Stage, selected: Selected) -> tuple[Played, ...]:
    """Plays the scored rounds, with uniform distractors and with hard ones."""
    variables = stage.placement.scatter(selected.variables)
    return tuple(stage.play(variables, rounds) for rounds in stage.scored_rounds)


def score_regime(
    regime: str, stage: Stage, selected: Selected, played: tuple[Played, Played], folder: RunFolder
) -> dict[str, list[Any]]:
    """Writes each seed's transcript and returns one value per seed for each key; None if the seed diverged."""
    if stage.settings.channel.kind == "codebook":
        folder.write_code_words(regime, selected.variables["params"]["channel"]["words"])
    scores: list[dict[str, Any]] = []
    for seed, transcript in zip(stage.settings.seeds, transcribe(stage, selected, *played), strict=True):
        if transcript:
            folder.write_transcript(regime, seed, transcript)
            if not any(scores):
                folder.write_gallery(regime, make_gallery(stage, seed, transcript))
        scores.append(score_transcript(transcript) if transcript else {})
    if stage.settings.channel.adaptive_vocabulary:
        for values, live in zip(scores, selected.variables["stats"]["channel"]["live"], strict=True):
            values |= {"live_words": int(live.sum())} if values else {}
    keys = dict.fromkeys([*RESULT_KEYS, *(key for values in scores for key in values)])
    return {key: [values.get(key) for values in scores] for key in keys}


def transcribe(stage: Stage, selected: Selected, played: Played, hard: Played) -> Iterator[Transcript]:
    """Yields each seed's record of the scored rounds, which is empty for a seed that diverged."""
    rounds = stage.scored_rounds[0]
    phrases = [stage.world.names(phrase) for phrase in rounds.phrases]
    correct = played.correct
    columns = {
        "correct": correct,
        "correct_hard": hard.correct,
        "choice": np.where(correct, 0, 1 + played.scores[..., 1:].argmax(axis=-1)),
    }
    if stage.learner.game.labels_candidates:
        columns["binary"] = ((played.scores[..., 0] > 0) + (played.scores[..., 1:] <= 0).mean(axis=-1)) / 2

    def transcript(seed: int) -> Transcript:
        messages = [words[mask].tolist() for words, mask in zip(played.words[seed], played.mask[seed], strict=True)]
        table = {
            "phrase": phrases,
            "message": messages if stage.learner.game.channel.has_words else [None] * len(phrases),
        }
        table |= {name: values[seed].tolist() for name, values in columns.items()}
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    return ([] if diverged else transcript(seed) for seed, diverged in enumerate(selected.diverged))


def score_transcript(transcript: Transcript) -> dict[str, Any]:
    columns = {name: [row[name] for row in transcript] for name in transcript[0]}
    accuracies = {"acc": "correct", "acc_hard": "correct_hard", "acc_binary": "binary"}
    scores: dict[str, Any] = {key: float(np.mean(columns[name])) for key, name in accuracies.items() if name in columns}
    if columns["message"][0] is not None:
        scores["message_length"] = float(np.mean([len(message) for message in columns["message"]]))
        scores |= metrics.score(columns["message"], columns["phrase"], shared_concepts=True)
        scores |= _exact_by_kind(columns["message"], columns["phrase"])
        if len(set(map(len, columns["phrase"]))) > 1:  # Place j of a partial phrase is not attribute j.
            scores |= dict.fromkeys(("posdis", "bosdis", "topsim"))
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
