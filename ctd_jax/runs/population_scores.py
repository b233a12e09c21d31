"""Scores a population: every sender plays the scored rounds with every receiver."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from ctd_jax.channels.part import SENDER
from ctd_jax.games import Interaction
from ctd_jax.games.interaction import wins
from ctd_jax.metrics.agreement import alikeness
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.binding import Modules
from ctd_jax.training.selection import Selected
from ctd_jax.training.state import AgentStates, sizes_of, take
from ctd_jax.training.transcripts import Scores, messages_of


class PopulationPlay:
    """Every sender's rounds with every receiver, for all seeds.

    `play` plays every seed's pair. `counted` marks the rounds that count, as `[rounds]` or `[seeds, rounds]`.
    """

    def __init__(
        self,
        selected: Selected,
        agents: Modules,
        play: Callable[[AgentStates], Interaction],
        counted: np.ndarray | bool,
    ) -> None:
        (senders, receivers), counted = sizes_of(selected.agents), np.atleast_2d(counted)
        self._agents, self._said, accuracies, votes = agents, [], [], []
        for sender in range(senders):
            played = [play(selected.pair(sender, receiver)) for receiver in range(receivers)]
            self._said.append(played[0].replace(turns=[turn for turn in played[0].turns if turn.speaker == SENDER]))
            with np.errstate(invalid="ignore"):  # A diverged seed is left out later.
                if played[0].correct is not None:
                    accuracies.append([pair.correct.mean(axis=-1, where=counted) for pair in played])
                if played[0].scores is not None and receivers > 1:
                    scores = np.stack([pair.scores for pair in played], axis=1)
                    votes.append(elected(scores).mean(axis=-1, where=counted))
        self._accuracies, self._votes = np.array(accuracies), np.array(votes)  # The seeds are their last axis.

    def score(self, regime: str, rows: dict[int, int], folder: RunFolder) -> dict[int, Scores]:
        """Writes the matrices of some seeds, given the row of each, and returns their scores."""
        scores: dict[int, Scores] = {seed: {} for seed in rows}
        matrices: dict[str, dict] = {str(seed): {} for seed in rows}
        for seed, row in rows.items():
            if self._accuracies.size:
                matrices[str(seed)]["cross_play"] = self._accuracies[..., row].tolist()
                scores[seed]["acc_pairs"] = float(self._accuracies[..., row].mean())
            if self._votes.size:
                scores[seed]["acc_vote"] = float(self._votes[:, row].mean())
            said = [messages for played in self._said if (messages := messages_of(take(played, row), self._agents))]
            if len(said) > 1:
                ordered = any(self._agents[turn.channel].reads_in_order for turn in self._said[0].turns)
                matrices[str(seed)]["alikeness"] = (alike := alikeness(said, ordered=ordered)).tolist()
                scores[seed]["alikeness"] = float(alike[np.triu_indices(len(said), 1)].mean())
        folder.write_population(regime, matrices)
        return scores


def elected(scores: np.ndarray) -> np.ndarray:
    """Tells whether the first candidate wins the vote, given `[..., receivers, rounds, candidates]` scores.

    Each receiver votes for its best candidate. The mean of their softmaxes breaks a tie.

    >>> elected(np.array([[[1.0, 0.0]], [[1.0, 0.0]], [[0.0, 9.0]]])).tolist()
    [True]
    """
    votes = scores == scores.max(axis=-1, keepdims=True)
    return wins((votes & (votes.sum(axis=-1, keepdims=True) == 1)).sum(axis=-3) + softmax(scores, -1).mean(axis=-3) / 2)
