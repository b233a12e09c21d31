"""MREF, on which the other standard games build: one message, and a receiver that scores candidates (appendix A.1)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax.numpy as jnp

from ctd_jax.agents import Receiver, Sender
from ctd_jax.channels.part import CHANNEL, RECEIVER, SENDER, Part
from ctd_jax.functional import Observations, RoundSampler, RoundSpec, View, referential_loss
from ctd_jax.functional.types import Inputs, Key, Losses, Mask, Meanings, Scores
from ctd_jax.games.batches import Drawing, RoundDrawing, ShownRounds, WorldData, show
from ctd_jax.games.interaction import Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.games.sampling import balance
from ctd_jax.games.self_check import SelfCheck
from ctd_jax.settings import AgentSettings, Json, Settings
from ctd_jax.settings.options import is_on
from ctd_jax.settings.reading import is_set, reads

JUDGE = "judge"  # Where the receiver keeps any variables that a game's `judge` makes.


@reads(game="distractors", stage="targets", training="pooled")
@reads(stage="sender_pool receiver_pool", when=is_set("training.pooled"))
class Mref(Part):
    """The sender sees many targets, and the receiver picks another one out of distractors.

    It is played by the agents `sender(inputs, targets, distractors, training)`, `channel` and
    `receiver(meanings, inputs, training)`. A subclass usually changes `judge`.

    Attributes:
        drawing: chooses the objects of the training rounds.
        self_check: a further loss for the sender, if it has one.
        compilation: names the XLA options that suit its step on a CPU.
        receiver: calls the receiver, while `judge` runs.
        labels_candidates: whether a positive score says that a candidate is a target.
        reads_meanings: whether the receiver takes the channel's meanings, so that it can learn from any channel.
        names_objects: whether it is validated on single objects, which its agents can judge word by word.
        lookup_scoring: declares that the game gives inputs only to the agents, so that scoring may encode each
            observation once. A subclass does not inherit it.
    """

    drawing: Drawing | None = None
    self_check: SelfCheck | None = None
    compilation: str = "plain"
    receiver: Any = None

    labels_candidates: ClassVar[bool] = False
    reads_meanings: ClassVar[bool] = True
    names_objects: ClassVar[bool] = False
    lookup_scoring: ClassVar[bool] = True

    @nn.nowrap
    def sample(self, key: Key, data: WorldData) -> ShownRounds:
        assert self.drawing, "A standard game gets its drawing from the config."
        return show(data.stimuli, self.drawing(key, data.sampler), training=True)

    @nn.nowrap
    def play(self, agents: BoundAgents, batch: ShownRounds, key: Key, *, training: bool) -> tuple[Losses, Interaction]:
        """Its scores are `[rounds, receiver's inputs]`. The batch's masks say which inputs take part in a round."""
        sender, channel = agents[SENDER], agents[CHANNEL]
        distractors = batch.sender.distractors if self.round_spec(1, 1).sender_distractors else None
        shown = batch.sender_inputs, batch.sender.targets, distractors, training and channel.trains_sender
        check = self.self_check if training and self.self_check and is_on(self.self_check.weight) else None
        latents, encodings = sender.with_encodings(*shown) if check else (sender(*shown), None)

        turn = channel(latents, training)
        meanings, weights = turn.reading
        scores, losses, marks = self._bound_to(agents[RECEIVER])._judged(meanings, batch, training)

        shares = {name: jnp.sum(weights * verdicts, axis=0) for name, verdicts in marks.items()}
        return jnp.sum(weights * losses, axis=0), Interaction(
            [turn],
            scores=jnp.sum(weights[..., None] * scores, axis=0),
            values=shares if training else {name: share > 0.5 for name, share in shares.items()},
            channel_loss=check(turn.reading, encodings, batch.sender) if check and encodings is not None else None,
        )

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        """Returns who sees what, given the configured numbers of targets and distractors."""
        return RoundSpec(targets, 0, 1, distractors)

    def judge(self, meanings: Meanings, inputs: Inputs, view: View, training: bool) -> tuple[Scores, Losses]:
        """Has the receiver score the candidates. Any variables that this makes belong to the receiver.

        Args:
            meanings: `[stops, rounds, latent]`, what the receiver understood wherever the message may stop.
            inputs: the candidates of all the rounds.
            view: which of them are each round's `targets` and `distractors`.
            training: false in validation and scoring, and while the receiver is frozen.

        Returns:
            `[stops, rounds, candidates]` scores and `[stops, rounds]` losses.
        """
        scores = self.receiver(meanings, inputs, training)
        return scores, referential_loss(scores, view.targets, view.distractors)

    def marks(self, meanings: Meanings, inputs: Inputs, view: View) -> dict[str, Losses]:
        """Returns by name any further `[stops, rounds]` verdicts, which the curves and the transcripts then have."""
        return {}

    @nn.nowrap
    def batch_of(self, inputs: Inputs, targets: Mask, distractors: Mask, candidates: Inputs) -> ShownRounds:
        """Returns rounds about given objects, for loaded agents. Every round has all the `candidates`."""
        everyone = jnp.ones((len(targets), len(candidates)), bool)
        sender, receiver = (_unknown(len(shown)) for shown in (inputs, candidates))
        return ShownRounds(inputs, candidates, View(sender, targets, distractors), View(receiver, everyone, everyone))

    @nn.nowrap
    def for_data(self, settings: Settings, data: Mapping[str, Json]) -> Self:
        """Returns the game to play on a world of which config.json says `data`, or raises `UserError`."""
        return self

    @nn.nowrap
    def with_drawing(self, drawing: RoundDrawing) -> Self:
        """Returns the game that trains on the batches that a config asks for."""
        return self.clone(drawing=drawing)

    @nn.nowrap
    def balanced(self, sampler: RoundSampler) -> RoundSampler:
        """Returns the sampler of single concepts that `training.balanced` asks for."""
        return balance.balanced(sampler)

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        """Returns the agents that a config gives this game, unless `agents.kind` names others."""
        return {SENDER: Sender(encoder), RECEIVER: Receiver(encoder, settings.similarity, settings.logit_scale)}

    @property
    def inputs_per_step(self) -> int:
        return getattr(self.drawing, "inputs_per_step", 1)

    @nn.nowrap
    def _bound_to(self, receiver: nn.Module) -> Self:
        assert receiver.scope
        return self.clone(parent=receiver.scope.push(JUDGE, reuse=True), receiver=receiver.__call__)

    @nn.compact
    def _judged(self, meanings: Meanings, batch: ShownRounds, training: bool) -> tuple[Scores, Losses, dict]:
        shown = meanings, batch.receiver_inputs, batch.receiver
        return *self.judge(*shown, training), self.marks(*shown)


def _unknown(count: int) -> Observations:
    """Stands for objects that are not a world's."""
    return Observations(jnp.zeros(count, int), jnp.zeros((count, 0)), jnp.zeros(count, int))
