"""The game for real data, whose concepts are skewed and come together. It is ours; see docs/explanation/naming.md."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from ctd_jax.agents.perceiver import Perceiver
from ctd_jax.channels.part import CHANNEL, RECEIVER, SENDER
from ctd_jax.functional import RoundSampler, referential_loss
from ctd_jax.functional.predicates import naming_loss
from ctd_jax.functional.types import Key, Losses
from ctd_jax.games.batches import RoundDrawing, ShownRounds, WorldData, show
from ctd_jax.games.interaction import Interaction
from ctd_jax.games.mref import Mref
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.games.sampling.every_concept import ConceptDrawing, evened
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.reading import reads


@reads(Mref)
class Naming(Mref):
    """MREF over the channel `Predicates`, in which a candidate's score is the log-probability that all words hold.

    Single-concept rounds train both agents to tell, for each object that they see, whether the round's word is true of
    it. Composite rounds have the usual loss, which reaches only the receiver and the words.
    """

    lookup_scoring: ClassVar[bool] = True
    names_objects: ClassVar[bool] = True

    @nn.nowrap
    def sample(self, key: Key, data: WorldData) -> ShownRounds:
        if data.sampler.composite:
            return super().sample(key, data)
        usual = self.drawing
        assert isinstance(usual, RoundDrawing) and usual.pools, "A config gives this game pools."
        rounds, weights = ConceptDrawing(usual.rounds, usual.style_size, usual.pools)(key, data.sampler)
        return show(data.stimuli, rounds, training=True)._replace(extras=weights)

    @nn.nowrap
    def play(self, agents: BoundAgents, batch: ShownRounds, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        channel, sender, receiver = agents[CHANNEL], batch.sender, batch.receiver
        seen = channel.log_odds(agents[SENDER](batch.sender_inputs, training))
        weights = batch.extras if training else None
        turn = channel(
            channel.training_support(seen, sender, weights.sender)
            if weights
            else channel.support(seen, sender.targets),
            training,
        )
        heard = channel.log_odds(agents[RECEIVER](batch.receiver_inputs, training), turn.reading.meanings)
        scores = jnp.sum(jax.nn.log_sigmoid(heard), axis=0, where=turn.reading.weights[..., None] > 0)
        if not weights:
            return referential_loss(scores, receiver.targets, receiver.distractors), Interaction([turn], scores)

        words = turn.message.words[:, 0]
        rivals = channel.rivals(words)
        channel.remember(words, sender, weights.sender)
        task_loss = naming_loss(heard[0], receiver.targets, receiver.distractors, rivals) @ weights.receiver
        self_check = naming_loss(seen[words], sender.targets, sender.distractors, rivals) @ weights.sender
        return task_loss, Interaction([turn], scores, channel_loss=self_check)

    @nn.nowrap
    def balanced(self, sampler: RoundSampler) -> RoundSampler:
        return evened(sampler)

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        return {SENDER: Perceiver(encoder), RECEIVER: Perceiver(encoder)}
