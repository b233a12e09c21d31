"""The receiver names the value of each attribute, and learns by cross-entropy (Chaabouni et al., 2020)."""

from collections.abc import Mapping
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.agents.layers import Dense
from ctd_jax.data.concepts import VALUE, attributes_of
from ctd_jax.errors import UserError
from ctd_jax.functional import masked_mean, unit
from ctd_jax.functional.rounds import View
from ctd_jax.games.mref import Mref
from ctd_jax.settings import Json


class Attributes(Mref):
    """A candidate's score is the log-probability of its values. Distractors take part only in scoring.

    The sender sees several targets, as in MREF, so the game has single-concept rounds too.
    """

    columns: tuple[tuple[int, ...], ...] = ()  # Each attribute's concepts.

    def for_data(self, data: Mapping[str, Json]) -> Self:
        attributes = attributes_of(data)
        if data["input_kind"] != "concepts" or not attributes or any(own.kind != VALUE for own in attributes):
            raise UserError(
                "game.kind=attributes needs objects that are one-hot vectors with a value for each attribute, as in "
                "the worlds values and thing; choose recon for others."
            )
        return self.clone(columns=tuple(tuple(own.concepts) for own in attributes))

    def setup(self) -> None:
        self.decoder = Dense(sum(map(len, self.columns)))

    def judge(self, meanings: Array, inputs: Array, view: View, training: bool) -> tuple[Array, Array]:
        log_probs = jnp.concatenate([jax.nn.log_softmax(own) for own in self._logits(meanings)], axis=-1)
        inputs = inputs[:, np.concatenate(self.columns)]
        losses = -jnp.sum(log_probs * masked_mean(view.targets, inputs), axis=-1) / len(self.columns)
        return log_probs @ inputs.T, losses

    def marks(self, meanings: Array, inputs: Array, view: View) -> dict[str, Array]:
        """`rebuilt` needs every attribute of the round's own target right, where that has a value."""
        wanted = [inputs[: len(view.targets), np.array(own)] for own in self.columns]
        right = [
            (logits.argmax(axis=-1) == own.argmax(axis=-1)) | ~own.any(axis=-1)
            for logits, own in zip(self._logits(meanings), wanted, strict=True)
        ]
        return {"rebuilt": jnp.stack(right).all(axis=0)}

    def _logits(self, meanings: Array) -> list[Array]:
        scaled = self.agents.logit_scale * (unit(meanings) if self.agents.similarity == "cosine" else meanings)
        return jnp.split(self.decoder(scaled), np.cumsum(list(map(len, self.columns)))[:-1], axis=-1)
