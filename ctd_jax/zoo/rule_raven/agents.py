"""f and g, which turn a row of three panels into a vector. Each agent has its own."""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax import kernels
from ctd_jax.agents.layers import Centre, Dense
from ctd_jax.zoo.rule_raven.settings import RavenSettings

PERCEPTION_HIDDEN = 32
EXPERT_HIDDEN = (64, 32)
LEAK = 0.01  # The slope of g's ReLUs below zero, under `small_start`.
BRANCH_DEVIATION = 0.005  # Of the weights of f's residual branch, which so starts near nothing.


class SmallDense(Dense):
    """Starts as PyTorch's layer does, with weights and biases uniform in ±1/√inputs."""

    @nn.compact
    def weights(self, inputs: int) -> tuple[Array, Array]:
        start = functools.partial(jax.random.uniform, minval=-(inputs**-0.5), maxval=inputs**-0.5)
        return self.param("kernel", start, (inputs, self.features)), self.param("bias", start, (self.features,))


class Perception(nn.Module):
    """f: `[values, width]` features, the same for every attribute.

    The ramp tells f the order of the values, which their one-hot codes hide. A blank table tells it nothing: it starts
    every value alike, so that the rules alone move them apart.
    """

    settings: RavenSettings

    @nn.compact
    def __call__(self) -> Array:
        width, values, ramp = self.settings.width, self.settings.values, self.settings.ramp
        if self.settings.blank_table:
            features = self.param("table", nn.initializers.zeros, (values, width))
        else:
            features = self._network(jnp.eye(values), width)
        return features + jnp.linspace(-ramp, ramp, values)[:, None]

    @nn.nowrap
    def _network(self, codes: Array, width: int) -> Array:
        if self.settings.small_start:
            features = branch = SmallDense(width)(nn.leaky_relu(SmallDense(PERCEPTION_HIDDEN)(codes)))
            for _ in range(2):
                layer = nn.Dense(width, kernel_init=nn.initializers.normal(BRANCH_DEVIATION))
                branch = layer(nn.relu(nn.LayerNorm(1e-5)(branch)))
        else:
            features = Dense(width)(nn.leaky_relu(Dense(PERCEPTION_HIDDEN)(codes)))
            branch = Dense(width)(nn.leaky_relu(Dense(width)(nn.LayerNorm()(features))))
        return features + branch


class Experts(nn.Module):
    """g: each expert maps the three values that one feature takes along a row to one number."""

    settings: RavenSettings

    @nn.compact
    def __call__(self, features: Array) -> Array:
        """Takes `[triples, 3, width]` and returns `[triples, width * experts]`."""
        groups = features.swapaxes(1, 2).reshape(-1, 3)
        small, outputs = self.settings.small_start, []
        layer = SmallDense if small else Dense
        for _ in range(self.settings.experts):
            layers = [layer(size).weights(inputs) for inputs, size in itertools.pairwise((3, *EXPERT_HIDDEN, 1))]
            outputs.append(kernels.perceptron(groups, layers, LEAK * small))
        return jnp.concatenate(outputs, axis=1).reshape(len(features), -1)


class RowEncoder(nn.Module):
    """g of f, and if `squashed` tanh of that. With `latent`, a centred linear layer leads on to a codebook."""

    settings: RavenSettings
    squashed: bool
    latent: int | None = None

    @nn.compact
    def __call__(self, triples: Array, rows: Array, training: bool) -> Array:
        """Encodes each row, which is `[attributes]` indices into the `[n, 3]` triples.

        f and g treat all attributes alike, so where the triples are fewer than their uses, each is encoded once.
        """
        features, uses = Perception(self.settings, name="f")(), rows.ravel()
        once = len(triples) < len(uses)
        encodings = Experts(self.settings, name="g")(features[triples if once else triples[uses]])
        encodings = jnp.tanh(encodings) if self.squashed else encodings
        encodings = (encodings[uses] if once else encodings).reshape(-1, self.settings.row_size)
        if self.latent:
            encodings = Centre(name="centre")(Dense(self.latent, name="latent")(encodings), training)
        return encodings.reshape(*rows.shape[:-1], -1)
