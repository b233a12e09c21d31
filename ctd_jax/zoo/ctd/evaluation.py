"""Plays the protocol's fixed rounds with discrete words and running statistics."""

import functools
import math
from collections.abc import Sequence

import jax
import numpy as np

from ctd_jax.functional import RoundSpec
from ctd_jax.functional.types import Variables
from ctd_jax.games import Interaction
from ctd_jax.games.sampling.fixed_rounds import FixedRounds
from ctd_jax.training.evaluation import EvaluationRounds
from ctd_jax.training.state import concatenate
from ctd_jax.training.trainer import Trainer
from ctd_jax.worlds import World
from ctd_jax.zoo.ctd.blocks import BlockPlayer
from ctd_jax.zoo.ctd.lookup import LookupPlayer, allows_lookup


class WorldRounds(EvaluationRounds):
    """Fixed rounds of a world, which all seeds play. Given several worlds, each seed plays the rounds of its own."""

    def __init__(self, worlds: Sequence[World], rounds: Sequence[FixedRounds], spec: RoundSpec) -> None:
        self.worlds, self.rounds, self._spec = worlds, rounds, spec
        self._calls = functools.cache(self._make_calls)

    def play(self, trainer: Trainer, variables: Variables) -> Interaction:
        """Its scores are those of each round's own candidates, with the target first."""
        player = self._player(trainer)
        blocks = concatenate([trainer.evaluate(player, variables, call) for call in self._calls(player)], axis=1)
        count = len(self.rounds[0].phrases)
        played = jax.tree.map(lambda x: x.reshape(len(x), x.shape[1] * x.shape[2], *x.shape[3:])[:, :count], blocks)
        if getattr(trainer.game, "labels_candidates", False):
            return played.replace(values={**played.values, "acc_binary": binary_accuracy(played.scores)})
        return played

    def activation_bytes(self, trainer: Trainer) -> int:
        """With no gradients to take, an input needs about half of what it does in training."""
        each = trainer.activation_bytes // (2 * getattr(trainer.game, "inputs_per_step", 1))
        return self._player(trainer).bytes_needed(self._spec, each, trainer.agents["channel"].latent)

    def phrases(self, interaction: Interaction | None = None, row: int = 0) -> list[list[str]]:
        row %= len(self.worlds)
        return [self.worlds[row].names(phrase) for phrase in self.rounds[row].phrases]

    def _player(self, trainer: Trainer) -> BlockPlayer | LookupPlayer:
        values, latent = math.prod(self.worlds[0].input_shape), trainer.agents["channel"].latent
        lookup = allows_lookup(trainer.game, trainer.agents)
        return LookupPlayer.of(self._spec, values, latent) if lookup else BlockPlayer.of(self._spec, values)

    def _make_calls(self, player: BlockPlayer | LookupPlayer) -> list:
        starts = range(0, len(self.rounds[0].phrases), player.rounds_per_call)
        calls = [[player.call(rounds, start) for rounds in self.rounds] for start in starts]
        return calls if len(self.rounds) > 1 else [call for (call,) in calls]


def binary_accuracy(scores: np.ndarray) -> np.ndarray:
    """Each round's accuracy where a positive score says "target". The target and the distractors weigh alike."""
    return ((scores[..., 0] > 0) + (scores[..., 1:] <= 0).mean(axis=-1)) / 2
