"""The sender, up to the channel: from what it sees to one latent per round."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp

from ctd_jax.agents.encoders import ends_per_round
from ctd_jax.agents.layers import Dense
from ctd_jax.functional import masked_mean
from ctd_jax.functional.types import Encodings, Inputs, Latents, Mask
from ctd_jax.kernels import matmul


class Sender(nn.Module):
    """Averages the encodings of each round's targets, and joins them to its distractors' if it is shown any.

    Attributes:
        encoder: any module that takes `(inputs, training)` and returns `[inputs, latent]`.
        lookup_scoring: declares that only the encoder sees the inputs. A subclass does not inherit it.
    """

    encoder: nn.Module

    lookup_scoring: ClassVar[bool] = True

    def __call__(self, inputs: Inputs, targets: Mask, distractors: Mask | None, training: bool) -> Latents:
        """Returns `[rounds, latent]`, given `[rounds, inputs]` masks of each round's targets and distractors."""
        masks = _stacked(targets, distractors)
        if not ends_per_round(self.encoder, len(masks), len(inputs), training):
            return self.with_encodings(inputs, targets, distractors, training)[0]
        hidden, weights, bias = self.encoder.before_last_layer(inputs, training)
        means = matmul(masked_mean(masks, hidden, matmul), weights) + masks.any(axis=-1, keepdims=True) * bias
        return means if distractors is None else self._contrasted(means)

    def with_encodings(
        self, inputs: Inputs, targets: Mask, distractors: Mask | None, training: bool
    ) -> tuple[Latents, Encodings]:
        """Returns the latents, and the encoding of each input."""
        encodings = self.encoder(inputs, training)
        means = masked_mean(_stacked(targets, distractors), encodings, matmul)
        return means if distractors is None else self._contrasted(means), encodings

    @nn.compact
    def _contrasted(self, means: Latents) -> Latents:
        return Dense(means.shape[-1], name="contrast")(jnp.hstack(jnp.split(means, 2)))


def _stacked(targets: Mask, distractors: Mask | None) -> Mask:
    return targets if distractors is None else jnp.vstack([targets, distractors])
