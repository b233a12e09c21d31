"""The agent of the game `naming`, on either side of the channel."""

from typing import ClassVar

import flax.linen as nn

from ctd_jax.functional.types import Encodings, Inputs


class Perceiver(nn.Module):
    """Encodes each object by itself. The words then say what is true of an encoding.

    Attributes:
        encoder: any module that takes `(inputs, training)` and returns `[inputs, latent]`.
        lookup_scoring: declares that only the encoder sees the inputs. A subclass does not inherit it.
    """

    encoder: nn.Module

    lookup_scoring: ClassVar[bool] = True

    def __call__(self, inputs: Inputs, training: bool) -> Encodings:
        return self.encoder(inputs, training)
