"""Encoders: each turns a batch of inputs into `[n, latent]` vectors."""

from typing import ClassVar

import flax.linen as nn
from jax import Array

from ctd_jax.agents.blocks import conv4_features, strided_blocks, strided_features
from ctd_jax.agents.convolution import Convolution
from ctd_jax.agents.layers import BatchNorm, Centre, Dense, Standardise
from ctd_jax.errors import UserError
from ctd_jax.functional.types import Encodings, Inputs
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.options import Options, declares
from ctd_jax.settings.reading import When, reads
from ctd_jax.settings.registry import Registry, with_options

ON_PICTURES = When("the inputs are pictures", lambda run: not run.data or len(run.data["input_shape"]) == 3)


@reads(agents="encoder hidden latent centre")
class Encoder(nn.Module):
    """Base of all encoders: a subclass supplies `features`, and this adds the hidden and latent layers.

    Attributes:
        settings: the keys of the config's section `agents`.
        ends_in_dense: declares that `before_last_layer` may take the place of a call. A subclass does not inherit it.
        convolves: whether it reads pictures with the convolution that `agents.convolution` picks.
    """

    settings: AgentSettings

    convolves: ClassVar[bool] = False

    def features(self, inputs: Inputs, training: bool) -> Array:
        """Returns `[n, size]` features of `[n, ...]` inputs."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, inputs: Inputs, training: bool) -> Encodings:
        hidden = self._hidden(inputs, training)
        latents = Dense(self.settings.latent, name="latent")(hidden)
        return Centre(name="centre")(latents, training) if self.settings.centre else latents

    @nn.compact
    def before_last_layer(self, inputs: Inputs, training: bool) -> tuple[Array, Array, Array]:
        """Returns what the latent layer would be given, and its weights and bias."""
        hidden = self._hidden(inputs, training)
        return hidden, *Dense(self.settings.latent, name="latent").weights(hidden.shape[-1])

    @nn.nowrap
    def _hidden(self, inputs: Inputs, training: bool) -> Array:
        features, size = self.features(inputs, training), self.settings.hidden
        return Dense(size, rectified=True, name="hidden")(features) if size else features


@reads(Encoder)
class Mlp(Encoder):
    """Fully connected layers over the flattened input."""

    ends_in_dense: ClassVar[bool] = True

    def features(self, inputs: Inputs, training: bool) -> Array:
        return inputs.reshape(len(inputs), -1)


@reads(Encoder, agents="layers positions convolution")
class Strided(Encoder):
    """The fast recipe: strided convolutions, then a global maximum, and row and column means for position."""

    convolves: ClassVar[bool] = True
    ends_in_dense: ClassVar[bool] = True

    def features(self, inputs: Inputs, training: bool) -> Array:
        settings = self.settings
        return strided_features(_images(inputs, settings), strided_blocks(settings), settings.positions, training)


@reads(Mlp)
@reads(Strided, when=ON_PICTURES)
class Auto(Strided):
    """`Strided` for images and `Mlp` for vectors."""

    ends_in_dense: ClassVar[bool] = True

    def features(self, inputs: Inputs, training: bool) -> Array:
        return super().features(inputs, training) if inputs.ndim == 4 else inputs.reshape(len(inputs), -1)


@reads(Auto)
class Standardised(Auto):
    """Is `Auto`, but it first gives each of a vector's numbers a mean of 0 and a variance of 1."""

    def features(self, inputs: Inputs, training: bool) -> Array:
        features = super().features(inputs, training)
        return features if inputs.ndim == 4 else Standardise(name="standardise")(features, training)


@reads(Encoder, agents="convolution")
class Conv4(Encoder):
    """The published encoder: four blocks of 3×3 convolution, batch norm, ReLU and 2×2 max-pooling."""

    convolves: ClassVar[bool] = True
    ends_in_dense: ClassVar[bool] = True

    def features(self, inputs: Inputs, training: bool) -> Array:
        blocks = [(Convolution(3, 1, 64, self.settings.convolution), BatchNorm()) for _ in range(4)]
        return conv4_features(_images(inputs, self.settings), blocks, training)


def _images(inputs: Inputs, settings: AgentSettings) -> Array:
    if inputs.ndim != 4:
        raise UserError(f"agents.encoder={settings.encoder} needs images, but this world has vectors; choose mlp.")
    return inputs


ENCODERS: Registry[type[Encoder]] = Registry(
    "agents.encoder",
    {"mlp": Mlp, "strided": Strided, "conv4": Conv4, "auto": Auto, "standardised": Standardised},
    "The encoders. Each is a subclass of `Encoder`.",
)


def make_encoder(settings: AgentSettings, options: Options | None = None) -> Encoder:
    """Returns the encoder that `agents.encoder` names, with the values of any keys of its own."""
    return with_options(ENCODERS.choose(settings.encoder), options)(settings)


def ends_per_round(encoder: nn.Module, rounds: int, inputs: int, training: bool) -> bool:
    """Tells whether to apply an encoder's last layer to each round, and not to each input.

    That is less work where the rounds are few, and gives the same result if nothing follows that linear layer.
    """
    return training and declares(encoder, "ends_in_dense") and not encoder.settings.centre and 4 * rounds <= inputs
