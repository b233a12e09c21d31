"""A stage's schedules, and each owner's optax transformation."""

import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax.settings import TrainingSettings
from ctd_jax.training.stage import Optimiser

WARM_UP = 0.05  # Share of a cosine schedule over which the learning rate rises.


def blend_at(progress: Array, continuous_share: Array) -> Array:
    """Is 0 over the continuous start, then rises to 1 over half as long."""
    rising = optax.linear_schedule(0.0, 1.0, 1)(2 * (progress / jnp.maximum(continuous_share, 1e-9) - 1))
    return jnp.where(continuous_share > 0, rising, 1.0)


def cosine_factor(step: Array, steps: Array) -> Array:
    """optax wants a schedule's length as a constant. Here it is an argument, so the schedules run over shares of it."""
    warm_up, decay = optax.linear_schedule(0.0, 1.0, 1), optax.cosine_decay_schedule(1.0, 1)
    return jnp.asarray(warm_up((step + 1) / (WARM_UP * steps)) * decay(step / steps))


def transformation(chosen: Optimiser | None, rate: Array, settings: TrainingSettings) -> optax.GradientTransformation:
    """Returns an owner's optimiser at one step's learning rate."""
    if chosen is None:
        return optax.adamw(rate, weight_decay=settings.weight_decay) if settings.weight_decay else optax.adam(rate)
    return chosen(rate) if callable(chosen) else chosen
