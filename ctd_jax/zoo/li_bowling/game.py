"""The game of Li and Bowling (2019): both agents sample, and both learn by REINFORCE from a reward of 1 or 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.channels import Channel, Message, Turn
from ctd_jax.errors import UserError
from ctd_jax.functional import Observations, Rounds, RoundSampler, masked_mean
from ctd_jax.functional.rounds import pick_phrases, private_view
from ctd_jax.functional.types import Key, Losses, WordIds
from ctd_jax.games import Interaction, Ref, ShownRounds
from ctd_jax.games.batches import RoundDrawing, WorldData
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.settings import AgentSettings, ChannelSettings, Json, Settings
from ctd_jax.settings.reading import reads
from ctd_jax.zoo.li_bowling.agents import Choose, Receiver, Sender

RECEIVER_ENTROPY_BONUS = 0.05
FIXED_KEYS = ("network", "end_token", "diversity_bonus", "noise", "drop", "shuffle")


@reads(Channel)
class ChosenWords(Channel):
    """Carries words that the sender has chosen itself, so its latents are their ids."""

    reads_in_order: ClassVar[bool] = True

    def send(self, latents: WordIds, length: int, blend: Array, training: bool) -> Message:
        return self.spell(latents, ended=False)

    def spell(self, words: WordIds, ended: bool) -> Message:
        return Message(words, jax.nn.one_hot(words, self.num_words), jnp.ones(words.shape, bool), jnp.zeros(len(words)))


@reads(game="distractors", channel="hidden entropy_bonus")
class LiBowling(Ref):
    """The task loss is the share of rounds lost."""

    concepts: int = 0
    words: int = 0
    keys: ChannelSettings = ChannelSettings()

    reads_meanings: ClassVar[bool] = False

    @nn.nowrap
    def sample(self, key: Key, data: WorldData) -> ShownRounds:
        """Where the world has fewer objects than the batch has rounds, the sender looks at each object once."""
        batch, objects = super().sample(key, data), len(data.sampler.objects)
        shown = batch.sender.observations
        if objects > len(shown.objects):
            return batch._replace(extras=(batch.sender_inputs, jnp.arange(len(shown.objects))))
        every_object = data.stimuli.observe(shown._replace(objects=jnp.arange(objects)), True)
        return batch._replace(extras=(every_object, shown.objects))

    @nn.nowrap
    def play(self, agents: BoundAgents, batch: ShownRounds, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        channel, count = agents["channel"], len(batch.sender.targets)
        objects, rows = batch.extras or (masked_mean(batch.sender.targets, batch.sender_inputs), jnp.arange(count))
        draws = jax.random.uniform(key, (channel.length + 1, count))
        choose: Choose = (lambda place, log_probs: _sampled(log_probs, draws[place])) if training else _likeliest
        log_probs, words = agents["sender"](objects, rows, channel.length, choose)
        turn = channel(words.T, training).replace(latents=objects[rows])

        meanings, candidates = agents["receiver"](turn.message.words.T), batch.receiver_inputs
        beliefs = jax.nn.log_softmax(jnp.sum(candidates.reshape(-1, *meanings.shape) * meanings, axis=-1), axis=0)
        interaction = Interaction([turn], scores=meanings @ candidates.T)
        if not training:
            return 1 - jnp.exp(beliefs[0]), interaction
        lost = 1.0 * (_sampled(beliefs, draws[-1]) > 0)
        said = jnp.sum(log_probs * jax.nn.one_hot(words, log_probs.shape[1], axis=1), axis=(0, 1))
        bonus = self.keys.entropy_bonus * _entropy(log_probs).sum(axis=0) + RECEIVER_ENTROPY_BONUS * _entropy(beliefs)
        return lost, interaction.replace(channel_loss=(lost - 1) * (said + beliefs[0]) - bonus)

    @nn.nowrap
    def imitation_loss(self, agents: BoundAgents, turn: Turn, message: Message) -> Losses:
        """This game's latents are its targets."""
        words = message.words.T
        log_probs, _ = agents["sender"](turn.latents, jnp.arange(words.shape[1]), len(words), lambda n, _: words[n])
        return -jnp.sum(log_probs * message.vectors.transpose(1, 2, 0), axis=(0, 1))

    @nn.nowrap
    def for_data(self, settings: Settings, data: Mapping[str, Json]) -> Self:
        keys = settings.channel
        if data["input_kind"] != "concepts" or keys.kind != "reinforce":
            raise UserError(
                "game.kind=li-bowling needs one-hot objects and channel.kind=reinforce; see values:li-bowling."
            )
        for key in FIXED_KEYS:
            if getattr(keys, key) != getattr(ChannelSettings(), key):
                raise UserError(
                    f"game.kind=li-bowling has its paper's agents, so channel.{key} cannot change; choose ref."
                )
        return self.clone(concepts=data["input_shape"][0], words=keys.num_words or len(data["concepts"]), keys=keys)

    @nn.nowrap
    def with_drawing(self, drawing: RoundDrawing) -> Self:
        return self.clone(
            drawing=DifferentCandidates(drawing.rounds, drawing.spec.receiver_distractors), compilation="unsplit"
        )

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        sizes = self.concepts, self.words, self.keys.hidden
        channel = ChosenWords(self.words, self.words, settings=self.keys)
        return {"sender": Sender(*sizes), "receiver": Receiver(*sizes), "channel": channel}


@dataclass(frozen=True)
class DifferentCandidates:
    """Draws rounds in which no two candidates are alike, by Floyd's sampling without replacement."""

    rounds: int
    distractors: int

    def __call__(self, key: Key, sampler: RoundSampler) -> Rounds:
        rounds, others = self.rounds, len(sampler.phrases) - 1
        if not sampler.composite or self.distractors > others:
            raise UserError(f"game.kind=li-bowling needs regimes=C/D, and at most {others} game.distractors.")
        draws = jax.random.uniform(key, (1 + self.distractors, rounds))
        phrases, offsets = pick_phrases(sampler, draws[0]), [jnp.full(rounds, -1)]
        for highest, uniform in zip(range(others - self.distractors, others), draws[1:], strict=True):
            offset = jnp.minimum((uniform * (highest + 1)).astype(jnp.int32), highest)
            offsets.append(jnp.where((jnp.stack(offsets) == offset).any(axis=0), highest, offset))
        objects = sampler.members[sampler.starts[(phrases + 1 + jnp.stack(offsets)).ravel() % len(sampler.phrases)]]
        sender, receiver = (
            private_view(Observations(shown, jnp.zeros((len(shown), 0)), 0 * shown), rounds, 1)
            for shown in (objects[:rounds], objects)
        )
        return Rounds(sender, receiver)


def _likeliest(place: int, log_probs: Array) -> Array:
    return log_probs.argmax(axis=0)


def _sampled(log_probs: Array, uniform: Array) -> Array:
    below = np.tri(len(log_probs) - 1, len(log_probs), dtype="f") @ jnp.exp(log_probs)
    return jnp.sum(below <= uniform, axis=0)


def _entropy(log_probs: Array) -> Array:
    return -jnp.sum(jnp.exp(log_probs) * log_probs, axis=-2)
