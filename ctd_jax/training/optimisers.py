"""A stage's schedules, and each agent's optimiser."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax import kernels
from ctd_jax.functional.types import Scalar
from ctd_jax.functional.vectors import PyTree
from ctd_jax.settings.options import is_on
from ctd_jax.training.muon import is_matrix, muon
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
    return _standard(stage.optimiser == "muon", rate, stage.weight_decay if decays else None)


def optimise(stage: Stage, name: str, rate: Array, gradient: PyTree, params: PyTree, state: PyTree) -> PyTree:
    """Returns an agent's parameters and its optimiser's state after one step."""
    (leaves, structure), by_muon = jax.tree.flatten(params), stage.optimiser == "muon"
    if name in stage.optimisers or not (leaves and (lanes := kernels.lanes_for(*leaves))):
        return _stepped(optimiser_of(stage, name, rate), gradient, params, state)

    def plain(rate: Array, decay: Array, gradient: PyTree, params: PyTree, adam: optax.ScaleByAdamState) -> PyTree:
        optimiser = _standard(by_muon, rate, decay)
        params, (adam, *_) = _stepped(optimiser, gradient, params, (adam, *optimiser.init(params)[1:]))  # type: ignore[index]
        return params, adam

    def kernel(rate: Array, decay: Array, gradient: PyTree, params: PyTree, adam: optax.ScaleByAdamState) -> PyTree:
        *before, gradients = map(jax.tree.leaves, (params, adam.mu, adam.nu, gradient))
        matrices = [by_muon and is_matrix(*named) for named in jax.tree.leaves_with_path(params)]
        count = optax.safe_increment(adam.count)
        after = kernels.optimiser_step(before, gradients, matrices, count, rate, decay, lanes)
        params, *moments = (jax.tree.unflatten(structure, part) for part in after)
        return params, optax.ScaleByAdamState(count, *moments)

    decay = jnp.float32(0 if stage.weight_decay is None else stage.weight_decay)
    params, adam = _differentiable(kernel, plain)(rate, decay, gradient, params, state[0])
    return params, (adam, *state[1:])


def clipped(gradients: PyTree, norm: Scalar | None) -> PyTree:
    """The gradients of all who learn from a batch are clipped as one. A `norm` of 0 leaves them as they are."""
    leaves, structure = jax.tree.flatten(gradients)
    if norm is None or not is_on(norm) or not leaves:
        return gradients

    def plain(leaves: list[Array], limit: Array) -> PyTree:
        return optax.clip_by_global_norm(limit).update(leaves, optax.EmptyState())[0]

    lanes = kernels.lanes_for(*leaves)
    clip = _differentiable(functools.partial(kernels.clip, lanes=lanes), plain) if lanes else plain
    return jax.tree.unflatten(structure, clip(leaves, jnp.where(norm > 0, norm, jnp.inf)))


def _standard(by_muon: bool, rate: Array, decay: Scalar | None) -> optax.GradientTransformation:
    decaying = [] if decay is None else [optax.add_decayed_weights(decay)]
    return optax.chain(muon() if by_muon else optax.scale_by_adam(), *decaying, optax.scale_by_learning_rate(rate))


def _stepped(optimiser: optax.GradientTransformation, gradient: PyTree, params: PyTree, state: PyTree) -> PyTree:
    updates, state = optimiser.update(gradient, state, params)
    return optax.apply_updates(params, updates), state


def _differentiable(kernel: Callable[..., PyTree], plain: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Gives a kernel the derivatives of its plain form, so that one can differentiate through a training step."""
    function = jax.custom_jvp(lambda *arguments: kernel(*arguments))
    function.defjvp(lambda arguments, tangents: jax.jvp(plain, arguments, tangents))
    return function
