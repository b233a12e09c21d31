"""Turns played problems into transcripts, and transcripts into a regime's results."""

import numpy as np

from ctd_jax.games import Interaction
from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.topography import numeric_topsim
from ctd_jax.runs.experiment import ScoreTable, channel_scores
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.setups import sample_gallery
from ctd_jax.settings import Settings
from ctd_jax.settings.schema import LANGUAGE_KEYS
from ctd_jax.training.binding import Modules
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import take
from ctd_jax.training.transcripts import Scores, Transcript, by_key, score_language, transcribe
from ctd_jax.zoo.rule_raven.order import senders_orders
from ctd_jax.zoo.rule_raven.problems import Problems
from ctd_jax.zoo.rule_raven.rules import concept_names
from ctd_jax.zoo.rule_raven.settings import raven_of

RESULT_KEYS = ("acc", "message_length", *LANGUAGE_KEYS, "topsim_panels")
SHOWN = 2  # Right problems in a report, and as many wrong ones.


def score_regime(
    regime: str,
    settings: Settings,
    agents: Modules,
    problems: Problems,
    played: Interaction,
    rows: slice,
    selected: Selected,
    folder: RunFolder,
) -> ScoreTable:
    """Writes the transcripts of the seeds in `rows`. Returns one value per seed for each key; None if it diverged."""
    played, scores = take(played, rows), list[Scores]({} for _ in settings.seeds)
    problems = take(problems, np.s_[: played.correct.shape[1]])
    phrases = list(map(concept_names, problems.rules.tolist()))
    panels = {"panels": problems.rows[:, :2].reshape(len(phrases), -1)}  # The 24 values of the sender's two rows.
    for row in np.flatnonzero(~selected.diverged).tolist():
        transcript = transcribe(take(played, row), agents, phrases, panels)
        folder.write_transcript(regime, settings.seeds[row], transcript)
        if not any(scores):
            gallery = sample_gallery(settings.seeds[row], transcript, SHOWN)
            for sample in gallery["rounds"]:
                sample |= {key: getattr(problems, key)[sample["round"]].tolist() for key in ("rows", "candidates")}
            folder.write_gallery(regime, gallery)
        scores[row] = score_transcript(transcript)
    orders: list[float | None] = [None] * len(scores)
    orders = senders_orders(raven_of(settings), selected) if agents["channel"].has_words else orders
    return by_key(scores, RESULT_KEYS) | channel_scores(agents, selected, regime, folder) | {"value_order": orders}


def score_transcript(transcript: Transcript) -> Scores:
    panels, messages, correct = ([row[name] for row in transcript] for name in ("panels", "message", "correct"))
    scores = {"acc": float(np.mean(correct)), **score_language(transcript)}
    if messages[0] is not None:
        scores["topsim_panels"] = numeric_topsim(encode(messages, "messages"), np.array(panels))
    return scores
