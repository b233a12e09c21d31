"""Scores a population: every sender plays the scored rounds with every receiver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ctd_jax.channels import Channel
from ctd_jax.functional.vectors import PyTree
from ctd_jax.metrics.agreement import alikeness
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.played import Played, wins
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import sizes_of, take


class Mingled(NamedTuple):
    """Each array begins `[seeds, senders]`. `accuracies` then has the receivers, and the messages the rounds."""

    accuracies: np.ndarray
    votes: np.ndarray
    words: np.ndarray
    mask: np.ndarray


def mingle(selected: Selected, play: Callable[[PyTree], Played], counted: np.ndarray | bool = True) -> Mingled:
    """`play` takes one pair's Flax variables on the host.

    `counted` marks the rounds that count for an accuracy, as `[rounds]` or `[seeds, rounds]`.
    """
    senders, receivers = sizes_of(selected.owners)
    counted = np.atleast_2d(counted)

    def of_sender(sender: int) -> Mingled:
        played = [play(selected.variables_of(sender, receiver)) for receiver in range(receivers)]
        scores = np.stack([own.scores for own in played], axis=1)
        accuracies = wins(scores).mean(axis=-1, where=counted[:, None])
        votes = elected(scores).mean(axis=-1, where=counted)
        return Mingled(accuracies, votes, played[0].words, played[0].mask)

    with np.errstate(invalid="ignore"):  # A diverged seed is left out later.
        return Mingled(*(np.stack(parts, axis=1) for parts in zip(*map(of_sender, range(senders)), strict=True)))


def elected(scores: np.ndarray) -> np.ndarray:
    """Tells whether the first candidate wins the vote, given `[..., receivers, rounds, candidates]` scores.

    Each receiver votes for its best candidate. The mean of their softmaxes breaks a tie.

    >>> elected(np.array([[[1.0, 0.0]], [[1.0, 0.0]], [[0.0, 9.0]]])).tolist()
    [True]
    """
    votes = scores == scores.max(axis=-1, keepdims=True)
    return wins((votes & (votes.sum(axis=-1, keepdims=True) == 1)).sum(axis=-3) + softmax(scores, -1).mean(axis=-3) / 2)


def score_population(
    regime: str, mingled: Mingled, channel: Channel, seeds: list[int], diverged: np.ndarray, folder: RunFolder
) -> list[dict[str, Any]]:
    """Writes each seed's matrices, and returns its scores."""
    scores: list[dict[str, Any]] = [{} for _ in seeds]
    matrices = {}
    for row in np.flatnonzero(~diverged).tolist():
        own: Mingled = take(mingled, row)
        senders, receivers = own.accuracies.shape
        matrices[str(seeds[row])] = stored = {"cross_play": own.accuracies.tolist()}
        scores[row]["acc_pairs"] = float(own.accuracies.mean())
        if receivers > 1:
            scores[row]["acc_vote"] = float(own.votes.mean())
        if senders > 1 and channel.has_words:
            said = [
                [words[mask].tolist() for words, mask in zip(*one, strict=True)] for one in zip(*own[2:], strict=True)
            ]
            stored["alikeness"] = (alike := alikeness(said, ordered=channel.reads_in_order)).tolist()
            scores[row]["alikeness"] = float(alike[np.triu_indices(senders, 1)].mean())
    folder.write_population(regime, matrices)
    return scores
