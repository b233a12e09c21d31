"""Small layers that the agents share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import widened
from ctd_jax.kernels import matmul

MOMENTUM = 0.9
FIRST_ROWS = 256
FURTHEST = 10.0  # In standard deviations.


class Dense(nn.Module):
    """Flax's layer of this name, with uniform initial weights, which compile much faster than truncated normal ones.

    `rectified` adds ReLU.
    """

    features: int
    rectified: bool = False
    use_bias: bool = True

    @nn.compact
    def weights(self, inputs: int) -> tuple[Array, Array]:
        kernel = self.param("kernel", nn.initializers.lecun_uniform(), (inputs, self.features))
        shape = (self.features,)
        return kernel, self.param("bias", nn.initializers.zeros, shape) if self.use_bias else jnp.zeros(shape)

    def __call__(self, inputs: Array) -> Array:
        kernel, bias = self.weights(inputs.shape[-1])
        sums = matmul(inputs, kernel) + bias
        return jax.nn.relu(sums) if self.rectified else sums


def moments(inputs: Array) -> tuple[Array, Array]:
    """Returns the mean and the variance over all but the last axis, in one pass.

    Both are taken about the mean of the first rows. About zero, a small variance would be lost in rounding.
    """
    rows = widened(inputs.reshape(-1, inputs.shape[-1]))
    origin = jax.lax.stop_gradient(rows[:FIRST_ROWS].mean(axis=0))
    deviations = rows - origin
    offset = deviations.mean(axis=0)
    return origin + offset, jnp.maximum((deviations * deviations).mean(axis=0) - offset * offset, 0)


class BatchNorm(nn.Module):
    """Batch normalisation over all but the last axis, applied as a single multiply-add."""

    def __call__(self, inputs: Array, training: bool) -> Array:
        rows = inputs.reshape(-1, inputs.shape[-1])
        gain, shift = self.affine(rows.shape[-1], moments(rows) if training else None)
        return (rows * gain + shift).reshape(inputs.shape)

    @nn.compact
    def affine(self, channels: int, batch: tuple[Array, Array] | None) -> tuple[Array, Array]:
        """Returns the gain and the shift for a batch's mean and variance, or else for the running ones."""
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        running_mean = self.variable("stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("stats", "variance", jnp.ones, channels)
        mean, variance = batch or (running_mean.value, running_variance.value)
        if batch:
            running_mean.value = MOMENTUM * running_mean.value + (1 - MOMENTUM) * mean
            running_variance.value = MOMENTUM * running_variance.value + (1 - MOMENTUM) * variance
        gain = scale * jax.lax.rsqrt(variance + 1e-5)
        return gain, bias - mean * gain


class Standardise(nn.Module):
    """Gives each column a mean of 0 and a variance of 1, over all the batches that training has seen so far."""

    @nn.compact
    def __call__(self, rows: Array, training: bool) -> Array:
        batches = self.variable("stats", "batches", jnp.zeros, ())
        mean = self.variable("stats", "mean", jnp.zeros, rows.shape[-1])
        variance = self.variable("stats", "variance", jnp.ones, rows.shape[-1])
        if training:
            batches.value += 1
            (batch_mean, batch_variance), rate = moments(rows), 1 / batches.value
            spread = (1 - rate) * (variance.value + rate * (batch_mean - mean.value) ** 2)
            variance.value = spread + rate * batch_variance
            mean.value += rate * (batch_mean - mean.value)
        varies = variance.value > (1e-6 * mean.value) ** 2  # Less than that is rounding.
        return jnp.where(varies, (rows - mean.value) * jax.lax.rsqrt(variance.value), 0).clip(-FURTHEST, FURTHEST)


class Centre(nn.Module):
    """Subtracts the mean row: the batch's in training, a running one when scoring."""

    @nn.compact
    def __call__(self, rows: Array, training: bool) -> Array:
        running_mean = self.variable("stats", "mean", jnp.zeros, rows.shape[-1])
        if not training:
            return rows - running_mean.value
        running_mean.value = MOMENTUM * running_mean.value + (1 - MOMENTUM) * rows.mean(axis=0)
        return rows - rows.mean(axis=0)
