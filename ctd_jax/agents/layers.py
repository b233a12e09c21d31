"""Small layers that the agents share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

MOMENTUM = 0.9


def dense(size: int, name: str | None = None) -> nn.Dense:
    """A linear layer with uniform initial weights, which compile much faster than Flax's truncated normal ones."""
    return nn.Dense(size, kernel_init=nn.initializers.lecun_uniform(), name=name)


def moments(inputs: Array) -> tuple[Array, Array]:
    """Returns the mean and the variance over all but the last axis."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    mean = rows.mean(axis=0)
    return mean, jnp.maximum((rows * rows).mean(axis=0) - mean * mean, 0)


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


class Centre(nn.Module):
    """Subtracts the mean row: the batch's in training, a running one when scoring."""

    @nn.compact
    def __call__(self, rows: Array, training: bool) -> Array:
        running_mean = self.variable("stats", "mean", jnp.zeros, rows.shape[-1])
        if not training:
            return rows - running_mean.value
        running_mean.value = MOMENTUM * running_mean.value + (1 - MOMENTUM) * rows.mean(axis=0)
        return rows - rows.mean(axis=0)
