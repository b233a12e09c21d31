"""A stage's schedules, and each agent's optax transformation."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax.functional.types import Scalar
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings.options import is_on
from ctd_jax.training.stage import Stage

WARM_UP = 0.05  # Share of a cosine schedule over which the learning rate rises.
CYCLE = 100  # Steps.


def blend_at(progress: Array, continuous_share: Scalar) -> Array:
    """Is 0 over the continuous start, then rises to 1 over half as long."""
    rising = optax.linear_schedule(0.0, 1.0, 1)(2 * (progress / jnp.maximum(continuous_share, 1e-9) - 1))
    return jnp.where(continuous_share > 0, rising, 1.0)


def learning_rate_at(step: Array, stage: Stage) -> Array:
    """optax wants a schedule's length as a constant. Here it is an argument, so the schedules run over shares of it."""
    if stage.schedule == "constant":
        return jnp.asarray(stage.learning_rate)
    warm_up, decay = optax.linear_schedule(0.0, 1.0, 1), optax.cosine_decay_schedule(1.0, 1)
    if stage.schedule == "cycles":
        return stage.learning_rate * jnp.asarray(decay(step % CYCLE / CYCLE))
    return stage.learning_rate * jnp.asarray(warm_up((step + 1) / (WARM_UP * stage.steps)) * decay(step / stage.steps))


def optimiser_of(stage: Stage, name: str, rate: Array) -> optax.GradientTransformation:
    """Returns an agent's optimiser at one step's learning rate."""
    if chosen := stage.optimisers.get(name):
        return chosen(rate) if callable(chosen) else chosen
    decays = is_on(stage.weight_decay) or stage.final_decay
    return optax.adamw(rate, weight_decay=stage.weight_decay) if decays else optax.adam(rate)


def clipped(gradients: PyTree, norm: Scalar | None) -> PyTree:
    """The gradients of all who learn from a batch are clipped as one. A `norm` of 0 leaves them as they are."""
    if norm is None or not is_on(norm) or not jax.tree.leaves(gradients):
        return gradients
    return optax.clip_by_global_norm(jnp.where(norm > 0, norm, jnp.inf)).update(gradients, optax.EmptyState())[0]
