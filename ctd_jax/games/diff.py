"""DIFF: both agents see targets and distractors, and the receiver labels each candidate (Mu and Goodman, 2021)."""

from typing import ClassVar

import flax.linen as nn

from ctd_jax.agents import Receiver, Sender
from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.functional import RoundSpec, View, labelling_loss
from ctd_jax.functional.types import Inputs, Losses, Meanings, Scores
from ctd_jax.games.mref import Mref
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.reading import reads


@reads(Mref)
class Diff(Mref):
    """The receiver says of each candidate whether it is a target."""

    labels_candidates: ClassVar[bool] = True
    lookup_scoring: ClassVar[bool] = True

    @staticmethod
    def round_spec(targets: int, distractors: int) -> RoundSpec:
        return RoundSpec(targets, distractors, targets, distractors)

    def judge(self, meanings: Meanings, inputs: Inputs, view: View, training: bool) -> tuple[Scores, Losses]:
        scores = self.receiver(meanings, inputs, training)
        return scores, labelling_loss(scores, view.targets, view.distractors)

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        receiver = Receiver(encoder, settings.similarity, settings.logit_scale, learns_threshold=True)
        return {SENDER: Sender(encoder), RECEIVER: receiver}
