"""RECON: the receiver rebuilds the one image that the sender saw. Distractors take part only in scoring."""

import flax.linen as nn

from ctd_jax.agents import Sender
from ctd_jax.agents.receiver import Reconstructor
from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.functional import View, reconstruction_loss
from ctd_jax.functional.types import Inputs, Losses, Meanings, Scores
from ctd_jax.games.ref import Ref
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.reading import reads


@reads(Ref)
class Recon(Ref):
    """A candidate's score is minus its squared distance from the receiver's reconstruction (equation 3)."""

    def judge(self, meanings: Meanings, inputs: Inputs, view: View, training: bool) -> tuple[Scores, Losses]:
        scores = self.receiver(meanings, inputs, training)
        return scores, reconstruction_loss(scores, view.targets)

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        return {SENDER: Sender(encoder), RECEIVER: Reconstructor(settings.hidden or settings.latent)}
