"""The receiver names the value of each attribute, and learns by cross-entropy (Chaabouni et al., 2020)."""

from collections.abc import Mapping
from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.agents import Sender
from ctd_jax.agents.receiver import Classifier
from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.data.concepts import VALUE, attributes_of
from ctd_jax.errors import UserError
from ctd_jax.functional import View, masked_mean
from ctd_jax.functional.types import Inputs, Losses, Meanings, Scores
from ctd_jax.games.mref import Mref
from ctd_jax.settings import AgentSettings, Json, Settings
from ctd_jax.settings.reading import reads


@reads(Mref)
class Attributes(Mref):
    """A candidate's score is the log-probability of its values. Distractors take part only in scoring.

    Its `receiver(meanings, training)` sees no candidate, and returns a logit for each concept. The sender sees several
    targets, as in MREF, so the game has single-concept rounds too.
    """

    columns: tuple[tuple[int, ...], ...] = ()  # Each attribute's concepts.

    def judge(self, meanings: Meanings, inputs: Inputs, view: View, training: bool) -> tuple[Scores, Losses]:
        log_probs = jnp.concatenate(list(map(jax.nn.log_softmax, self._logits(meanings, training))), axis=-1)
        inputs = inputs[:, np.concatenate(self.columns)]
        losses = -jnp.sum(log_probs * masked_mean(view.targets, inputs), axis=-1) / len(self.columns)
        return log_probs @ inputs.T, losses

    def marks(self, meanings: Meanings, inputs: Inputs, view: View) -> dict[str, Losses]:
        """`rebuilt` needs every attribute of the round's own target right, where that has a value."""
        wanted = [inputs[: len(view.targets), np.array(concepts)] for concepts in self.columns]
        right = [
            (logits.argmax(axis=-1) == one_hot.argmax(axis=-1)) | ~one_hot.any(axis=-1)
            for logits, one_hot in zip(self._logits(meanings, False), wanted, strict=True)
        ]
        return {"rebuilt": jnp.stack(right).all(axis=0)}

    @nn.nowrap
    def for_data(self, settings: Settings, data: Mapping[str, Json]) -> Self:
        attributes = attributes_of(data)
        if data["input_kind"] != "concepts" or not attributes or any(kind != VALUE for _, kind, _ in attributes):
            raise UserError(
                "game.kind=attributes needs objects that are one-hot vectors with a value for each attribute, as in "
                "the worlds values and thing; choose recon for others."
            )
        return self.clone(columns=tuple(tuple(attribute.concepts) for attribute in attributes))

    @nn.nowrap
    def default_agents(self, settings: AgentSettings, encoder: nn.Module) -> dict[str, nn.Module]:
        receiver = Classifier(sum(map(len, self.columns)), settings.similarity, settings.logit_scale)
        return {SENDER: Sender(encoder), RECEIVER: receiver}

    def _logits(self, meanings: Meanings, training: bool) -> list[Array]:
        return jnp.split(self.receiver(meanings, training), np.cumsum(list(map(len, self.columns)))[:-1], axis=-1)
