"""The concept game. The receiver says of each of its objects whether it fits what the sender's targets share."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax import Game, Interaction
from ctd_jax.channels import Turn
from ctd_jax.functional.types import Key, Losses
from ctd_jax.games import Mref
from ctd_jax.games.batches import ShownRounds, WorldData
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.zoo.mu_goodman.rounds import IS_TARGET, FormulaRounds, FormulaSet, Shown

SUREST = 1e-3  # The loss takes no probability as nearer than this to 0 or 1.


@dataclass(frozen=True)
class ConceptGame(Game):
    """Both agents see objects through the `words` for features, and talk over the `channel` of connectives."""

    concept_names: tuple[str, ...]

    def sample(self, key: Key, data: FormulaSet) -> FormulaRounds:
        return data.draw(key)

    def play(
        self, agents: BoundAgents, batch: FormulaRounds, key: Key, *, training: bool
    ) -> tuple[Losses, Interaction]:
        def truths(agent: str, shown: Shown) -> Array:
            log_odds = agents["words"].log_odds(agents[agent](shown.inputs, training))
            return jax.nn.sigmoid(log_odds)[:, shown.rows].swapaxes(0, 1)

        turn = agents["channel"](truths("sender", batch.sender), training)
        chances = agents["channel"].truth(turn.message, truths("receiver", batch.receiver))
        of_the_truth = jnp.where(IS_TARGET, chances, 1 - chances)
        losses = -jnp.log(SUREST + (1 - SUREST) * of_the_truth).mean(axis=1)
        return self.record(batch, turn, losses, of_the_truth > 0.5)

    @staticmethod
    def record(batch: FormulaRounds, turn: Turn, losses: Losses, right: Array) -> tuple[Losses, Interaction]:
        """Returns what `play` does, given which of its `[rounds, 20]` objects the receiver judged rightly."""
        values = {"acc_binary": right.mean(axis=1)}
        interaction = Interaction([turn], correct=right.all(axis=1), phrases=batch.phrases, values=values)
        return losses * batch.playable, interaction


@dataclass(frozen=True)
class Decomposing(ConceptGame):
    """Trains on the game `naming`, whose rounds are about one feature each. It is scored as the concept game is."""

    naming: Mref

    def sample(self, key: Key, data: FormulaSet | WorldData) -> FormulaRounds | ShownRounds:  # type: ignore[override]
        return self.naming.sample(key, data) if isinstance(data, WorldData) else data.draw(key)

    def play(
        self, agents: BoundAgents, batch: FormulaRounds | ShownRounds, key: Key, *, training: bool
    ) -> tuple[Losses, Interaction]:
        if isinstance(batch, FormulaRounds):
            return super().play(agents, batch, key, training=training)
        return self.naming.play(agents | {"channel": agents["words"]}, batch, key, training=training)

    @property
    def inputs_per_step(self) -> int:
        return self.naming.inputs_per_step
