"""Validates agents on what users then do with them: name single objects, and tell which objects a word fits."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

from ctd_jax.channels.part import CHANNEL, RECEIVER, SENDER
from ctd_jax.data.concepts import VALUE
from ctd_jax.functional.types import Key, Variables
from ctd_jax.games import Game, Interaction
from ctd_jax.games.batches import WorldData
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.settings import Settings
from ctd_jax.training import binding
from ctd_jax.training.evaluation import EvaluationRounds, block_key
from ctd_jax.training.state import concatenate, stack, take
from ctd_jax.training.trainer import Trainer
from ctd_jax.worlds import Observations, World
from ctd_jax.zoo.ctd.labels import labels_of, tuning_objects

BLOCK = 128
NEVER = -100.0  # The log-odds of a word that is not in use.
SLOPES = (0.7, 1.0, 1.4)


class ObjectRounds(EvaluationRounds):
    """A round is one validation object, and is won if the sender's message is just its concepts.

    The task loss is the receiver's squared error on the object, over all concepts, and the channel's loss the sender's.
    Each validation matches words with concepts anew.
    """

    def __init__(self, world: World, settings: Settings) -> None:
        self._world, self._seen = world, tuning_objects(world, settings)
        self._labels = labels_of(world, np.asarray(self._seen.objects))

    def play(self, trainer: Trainer, variables: Variables) -> Interaction:
        count, player = len(self._labels), _Player(trainer.agents[CHANNEL].longest_message(self._world.phrase_length))
        blocks = np.resize(np.arange(count), (-(-count // BLOCK), BLOCK))
        played = concatenate([trainer.evaluate(player, variables, take(self._seen, rows)) for rows in blocks], axis=1)
        return stack([self._judged(take(played, np.s_[row, :count])) for row in range(len(trainer.seeds))])

    def phrases(self, interaction: Interaction, row: int) -> list[list[str]]:
        return [self._world.names(concepts) for concepts in self._world.objects[self._seen.objects]]

    def _judged(self, played: Interaction) -> Interaction:
        """Takes one seed's log-odds of each word."""
        has, known, message = self._labels > 0, self._labels >= 0, played.message
        chances = np.nan_to_num(expit(played.values[SENDER]))
        concepts, words = linear_sum_assignment(known.T @ chances**2 - 2 * (has.T @ chances))

        def by_concept(of_words: np.ndarray, without_word: float) -> np.ndarray:
            values = np.full(has.shape, without_word, np.float32)
            values[:, concepts] = of_words[:, words]
            return values

        said = np.zeros(chances.shape, bool)
        np.put_along_axis(said, np.asarray(message.words), np.asarray(message.mask), axis=1)
        correct = ((by_concept(said, 0) == has) | ~known).all(axis=1)
        errors = {name: self._errors(by_concept(log_odds, NEVER)) for name, log_odds in played.values.items()}
        return Interaction(played.turns, correct=correct, task_loss=errors[RECEIVER], channel_loss=errors[SENDER])

    def _errors(self, log_odds: np.ndarray) -> np.ndarray:
        """Returns each object's squared error. An attribute's values share a softmax, which is roughly calibrated."""
        has, known = self._labels > 0, self._labels >= 0
        errors = known * (expit(log_odds) - has) ** 2
        for _, kind, values in self._world.attributes:
            if kind == VALUE:
                tried = (softmax(slope * log_odds[:, values], axis=1) for slope in SLOPES)
                errors[:, values] = min((known[:, values] * (own - has[:, values]) ** 2 for own in tried), key=np.sum)
        return errors.sum(axis=1)


@dataclass(frozen=True)
class _Player:
    """Has the sender say up to `length` words about each object, and both agents judge every word."""

    length: int

    def __call__(
        self, game: Game, agents: binding.Modules, variables: Variables, data: WorldData, seen: Observations
    ) -> Interaction:
        def play(bound: BoundAgents, _: Key) -> Interaction:
            channel, inputs = bound[CHANNEL], data.stimuli.observe(seen, False)
            odds = {name: channel.log_odds(bound[name](inputs, False)) for name in (SENDER, RECEIVER)}
            turn = channel(channel.support(odds[SENDER], jnp.eye(len(inputs), dtype=bool)), False)
            live = {name: jnp.where(channel.usable_words(), values.T, NEVER) for name, values in odds.items()}
            return Interaction([turn], values=live).for_host()

        talkers = {**agents, CHANNEL: agents[CHANNEL].clone(length=self.length)}
        with jax.default_matmul_precision("highest"):
            return binding.apply(play, talkers, variables, block_key(0))[0]
