"""Encoders: each turns a batch of inputs into `[n, latent]` vectors."""

import flax.linen as nn
from jax import Array

from ctd_jax.agents.blocks import conv4_features, strided_features
from ctd_jax.agents.convolution import Convolution
from ctd_jax.agents.layers import BatchNorm, Centre, dense
from ctd_jax.errors import UserError
from ctd_jax.registry import Registry, with_options
from ctd_jax.settings import AgentSettings


class Encoder(nn.Module):
    """Base of all encoders: a subclass supplies `features`, and this adds the hidden and latent layers."""

    settings: AgentSettings

    def features(self, inputs: Array, training: bool) -> Array:
        """Returns `[n, size]` features of `[n, ...]` inputs."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, inputs: Array, training: bool) -> Array:
        features = self.features(inputs, training)
        if self.settings.hidden:
            features = nn.relu(dense(self.settings.hidden, "hidden")(features))
        latents = dense(self.settings.latent, "latent")(features)
        return Centre(name="centre")(latents, training) if self.settings.centre else latents


class Mlp(Encoder):
    """Fully connected layers over the flattened input."""

    def features(self, inputs: Array, training: bool) -> Array:
        return inputs.reshape(len(inputs), -1)


class Strided(Encoder):
    """The fast recipe: strided convolutions, then a global maximum, and row and column means for position."""

    def features(self, inputs: Array, training: bool) -> Array:
        images, settings = _images(inputs, self.settings), self.settings
        blocks = [(Convolution(k, s, n, settings.convolution), BatchNorm()) for k, s, n in settings.blocks]
        return strided_features(images, blocks, settings.positions, training)


class Auto(Strided):
    """`Strided` for images and `Mlp` for vectors."""

    def features(self, inputs: Array, training: bool) -> Array:
        return super().features(inputs, training) if inputs.ndim == 4 else inputs.reshape(len(inputs), -1)


class Conv4(Encoder):
    """The published encoder: four blocks of 3×3 convolution, batch norm, ReLU and 2×2 max-pooling."""

    def features(self, inputs: Array, training: bool) -> Array:
        blocks = [(Convolution(3, 1, 64, self.settings.convolution), BatchNorm()) for _ in range(4)]
        return conv4_features(_images(inputs, self.settings), blocks, training)


def _images(inputs: Array, settings: AgentSettings) -> Array:
    if inputs.ndim != 4:
        raise UserError(f"agents.encoder={settings.encoder} needs images, but this world has vectors; choose mlp.")
    return inputs


ENCODERS: Registry[type[Encoder]] = Registry(
    "agents.encoder",
    {"mlp": Mlp, "strided": Strided, "conv4": Conv4, "auto": Auto},
    "The encoders. Each is a subclass of `Encoder`.",
)


def make_encoder(settings: AgentSettings) -> Encoder:
    return with_options(ENCODERS[settings.encoder], settings.encoder_options)(settings, name="encoder")


def encodings_of(inputs: Array, settings: AgentSettings, training: bool) -> Array:
    """Returns `[n, latent]`, from within an agent's module."""
    return inputs if settings.encoded else make_encoder(settings)(inputs, training)
