"""One seed's training, as pure functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ctd_jax.games import Game, Outcome
from ctd_jax.settings import TUNABLE_IN_CHANNEL, TrainingSettings

WARM_UP = 0.05  # Share of a cosine schedule over which the learning rate rises.


class State(NamedTuple):
    """`variables` holds `params` and `stats`: running statistics and codebook usage. `key` is raw key data."""

    variables: Any
    moments: Any  # Adam's `mu` and `nu`.
    step: Any
    key: Any


class Schedule(NamedTuple):
    """A stage's length and its continuous start. They are arguments of the compiled program, not constants in it."""

    steps: Any
    continuous_share: Any


class Tuning(NamedTuple):
    """The settings that leave shapes alone. Each seed has its own, so a sweep over them is one `vmap`."""

    learning_rate: Any
    beta1: Any
    beta2: Any
    temperature: Any
    entropy_bonus: Any

    def of(self, game: Game) -> Game:
        """Returns `game` with these values in its channel's settings."""
        settings = replace(game.channel.settings, **{key: getattr(self, key) for key in TUNABLE_IN_CHANNEL})
        return game.clone(channel=game.channel.clone(settings=settings))


class Supplies(NamedTuple):
    """What all seeds share."""

    stimuli: Any  # What the game looks objects up in.
    deck: Any  # What rounds are drawn from.
    schedule: Schedule


def initial_state(variables: Any, seeds: list[int], stream: int) -> State:
    """Returns, on the host, every seed's state at the start of a stage: a fresh optimiser and its own key."""
    zeros = jax.tree.map(np.zeros_like, variables["params"])
    return State(variables, {"mu": zeros, "nu": zeros}, np.zeros(len(seeds), np.int32), seed_keys(seeds, stream))


def seed_keys(seeds: list[int], stream: int) -> np.ndarray:
    """Returns key data that depends on nothing but each seed and `stream`."""
    return np.array([np.random.SeedSequence([seed, stream]).generate_state(2) for seed in seeds])


def blend_at(progress: Array, continuous_share: Array) -> Array:
    """Is 0 over the continuous start, then rises to 1 over half as long."""
    rising = jnp.clip(2 * (progress / jnp.maximum(continuous_share, 1e-9) - 1), 0, 1)
    return jnp.where(continuous_share > 0, rising, 1.0)


def cosine_factor(step: Array, steps: Array) -> Array:
    return jnp.minimum((step + 1) / (WARM_UP * steps), 1) * (1 + jnp.cos(jnp.pi * step / steps)) / 2


@dataclass(frozen=True)
class Learner:
    """A game with the message length and the kind of batch that one stage trains it on."""

    game: Game
    length: int
    draw: Callable[[Array, Any], tuple[Array, Any]]
    settings: TrainingSettings

    def initial_variables(self, key: Array, supplies: Supplies) -> Any:
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
        rounds = self.draw(key, supplies.deck)[1]
        variables = self.game.init(key, supplies.stimuli, rounds, self.length, jnp.ones(()), False)
        return {"stats": {}, **variables}

    def step(self, state: State, tuning: Tuning, supplies: Supplies) -> tuple[State, Array]:
        """Takes one optimiser step, and returns the task and channel losses before it."""
        stimuli, deck, schedule = supplies
        game = tuning.of(self.game)
        key = jax.random.fold_in(jax.random.wrap_key_data(state.key, impl="threefry2x32"), state.step)
        round_key, send_key, revise_key = jax.random.split(key, 3)
        rounds = self.draw(round_key, deck)[1]
        progress = state.step / schedule.steps
        blend = blend_at(progress, schedule.continuous_share)

        def loss(params: Any) -> tuple[Array, tuple[Outcome, Any]]:
            variables = {**state.variables, "params": params}
            outcome, changed = game.apply(
                variables, stimuli, rounds, self.length, blend, True, rngs={"channel": send_key}, mutable=["stats"]
            )
            return jnp.mean(outcome.task_loss + outcome.channel_loss), (outcome, changed["stats"])

        gradients, (outcome, stats) = jax.grad(loss, has_aux=True)(state.variables["params"])
        if self.settings.clip_norm:
            gradients = optax.clip_by_global_norm(self.settings.clip_norm).update(gradients, optax.EmptyState())[0]
        directions, adam = optax.scale_by_adam().update(gradients, optax.ScaleByAdamState(state.step, **state.moments))
        if self.settings.weight_decay:
            directions = optax.tree.add_scale(directions, self.settings.weight_decay, state.variables["params"])
        rate = tuning.learning_rate
        if self.settings.schedule == "cosine":
            rate *= cosine_factor(state.step, schedule.steps)
        params = optax.tree.add_scale(state.variables["params"], -rate, directions)
        _, variables = game.apply(
            {"params": params, "stats": stats},
            outcome.latents,
            outcome.message,
            progress,
            method="revise",
            rngs={"channel": revise_key},
            mutable=True,
        )
        losses = jnp.stack([outcome.task_loss.mean(), outcome.channel_loss.mean()])
        return State(variables, {"mu": adam.mu, "nu": adam.nu}, state.step + 1, state.key), losses

    def train(self, own: tuple[State, Tuning], supplies: Supplies, steps: int) -> tuple[tuple[State, Tuning], Array]:
        state, tuning = own
        state, losses = jax.lax.scan(lambda state, _: self.step(state, tuning, supplies), state, length=steps)
        return (state, tuning), losses
