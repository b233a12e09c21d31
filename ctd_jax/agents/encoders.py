"""Encoders: each turns a batch of inputs into `[n, latent]` vectors."""

import functools
from typing import cast

import flax.linen as nn
from jax import Array

from ctd_jax.agents.blocks import conv4_features, strided_blocks, strided_features
from ctd_jax.agents.convolution import Convolution
from ctd_jax.agents.layers import BatchNorm, Centre, Dense, product
from ctd_jax.agents.slots import Slots
from ctd_jax.errors import UserError
from ctd_jax.functional import masked_mean, unit
from ctd_jax.settings import AgentSettings
from ctd_jax.settings.registry import Registry, with_options


class Encoder(nn.Module):
    """Base of all encoders: a subclass supplies `features`, and this adds the hidden and latent layers."""

    settings: AgentSettings

    def features(self, inputs: Array, training: bool) -> Array:
        """Returns `[n, size]` features of `[n, ...]` inputs."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, inputs: Array, training: bool) -> Array:
        hidden = self._hidden(inputs, training)
        latents = Dense(self.settings.latent, tuned=self.settings.tuned, name="latent")(hidden)
        return Centre(name="centre")(latents, training) if self.settings.centre else latents

    @nn.compact
    def before_last_layer(self, inputs: Array, training: bool) -> tuple[Array, Array, Array]:
        """Returns what the latent layer would be given, and its weights and bias."""
        hidden = self._hidden(inputs, training)
        return hidden, *Dense(self.settings.latent, name="latent").weights(hidden.shape[-1])

    @nn.nowrap
    def _hidden(self, inputs: Array, training: bool) -> Array:
        features, size = self.features(inputs, training), self.settings.hidden
        return Dense(size, rectified=True, tuned=self.settings.tuned, name="hidden")(features) if size else features


class Mlp(Encoder):
    """Fully connected layers over the flattened input."""

    def features(self, inputs: Array, training: bool) -> Array:
        return inputs.reshape(len(inputs), -1)


class Strided(Encoder):
    """The fast recipe: strided convolutions, then a global maximum, and row and column means for position."""

    def features(self, inputs: Array, training: bool) -> Array:
        settings = self.settings
        return strided_features(_images(inputs, settings), strided_blocks(settings), settings.positions, training)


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
    if settings.roles:
        return cast(Encoder, Slots(settings, name="encoder"))
    return with_options(ENCODERS[settings.encoder], settings.encoder_options)(settings, name="encoder")


def encodings_of(inputs: Array, settings: AgentSettings, training: bool) -> Array:
    """Returns `[n, latent]`, from within an agent's module."""
    return inputs if settings.encoded else make_encoder(settings)(inputs, training)


def mean_encodings(masks: Array, inputs: Array, settings: AgentSettings, training: bool) -> Array:
    """Returns for each row of `masks` the mean encoding of the inputs that it marks, or zeros if there are none."""
    if not _ends_per_round(settings, len(masks), len(inputs)):
        return _means(masks, encodings_of(inputs, settings, training), settings)
    hidden, weights, bias = make_encoder(settings).before_last_layer(inputs, training)
    return product(_means(masks, hidden, settings), weights, True) + masks.any(axis=-1, keepdims=True) * bias


def _means(masks: Array, rows: Array, settings: AgentSettings) -> Array:
    return masked_mean(masks, rows, functools.partial(product, tuned=settings.tuned))


def similarities(meanings: Array, inputs: Array, settings: AgentSettings, training: bool) -> Array:
    """Returns `[..., n]`: how alike `[..., latent]` meanings and the inputs' encodings are, times the logit scale."""
    cosine, scale = settings.similarity == "cosine", settings.logit_scale
    if cosine or not _ends_per_round(settings, meanings[..., 0].size, len(inputs)):
        encodings = encodings_of(inputs, settings, training)
        meanings, encodings = (unit(meanings), unit(encodings)) if cosine else (meanings, encodings)
        return product(scale * meanings, encodings.T, settings.tuned)
    hidden, weights, bias = make_encoder(settings).before_last_layer(inputs, training)
    columns = scale * meanings.reshape(-1, len(bias)).T
    scores = product(hidden, product(weights, columns, True), True) + bias @ columns
    return scores.T.reshape(*meanings.shape[:-1], -1)


def _ends_per_round(settings: AgentSettings, rounds: int, observations: int) -> bool:
    """The last layer is linear, so where the rounds are few it is applied to each of them, not to each observation."""
    linear = not (settings.centre or settings.roles) and ENCODERS[settings.encoder].__call__ is Encoder.__call__
    return settings.tuned and linear and not settings.encoded and 4 * rounds <= observations
