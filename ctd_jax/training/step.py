"""One training step of one seed, as pure functions: sample, play, take the gradients, and update each agent."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jax import Array

from ctd_jax.channels.part import LOGS
from ctd_jax.functional.types import Batch, Key
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Game, Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.kernels import quick_key, standard_key
from ctd_jax.training import binding
from ctd_jax.training.binding import Modules
from ctd_jax.training.curves import as_columns
from ctd_jax.training.extension import NamedValues, TrainingStep, losses_and_measures
from ctd_jax.training.hyperparameters import Hyperparameters
from ctd_jax.training.optimisers import blend_at, clipped, learning_rate_at, optimise
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import AgentState, AgentStates, TrainState

Metrics = dict[str, Array]  # The mean of each loss and logged value over a batch.
Gradients = dict[str, PyTree]  # For the parameters of each agent that is not frozen.
ExtraLosses = Callable[[AgentStates, Interaction, Batch], NamedValues]


class StepContext(NamedTuple):
    """What holds for one step, whoever plays in it. The game, the agents and the stage have this seed's floats."""

    game: Game
    agents: Modules
    stage: Stage
    data: PyTree
    key: Key
    progress: Array  # From 0 to 1 over the stage.
    blend: Array  # From 0 to 1 as the continuous start ends.
    learning_rate: Array
    epoch_batch: Batch  # The batch from a shuffled epoch, or None to sample one.


def train_step(
    state: TrainState, hyperparameters: Hyperparameters, data: PyTree, *, game: Game, agents: Modules, stage: Stage
) -> tuple[TrainState, Metrics]:
    """Takes one optimiser step for one seed.

    Args:
        state: the seed's agents, step and key.
        hyperparameters: the seed's values for the tunable floats of `game`, `agents` and `stage`.
        data: what the game samples from. All seeds share it.
        game: what is played.
        agents: the Flax modules that play, by name.
        stage: who learns, and how.

    Returns:
        The new state, and the losses and logged values from before the step.
    """
    context = step_context(state, hyperparameters, data, game=game, agents=agents, stage=stage)
    states, metrics = update(state.agents, context)
    return TrainState(states, state.step + 1, state.key), metrics


def update(states: AgentStates, context: StepContext, extra: ExtraLosses | None = None) -> tuple[AgentStates, Metrics]:
    """Returns the agents after they have learned from one batch."""
    gradients, states, interaction, metrics = compute_gradients(states, context, extra)
    for name, gradient in gradients.items():
        states[name] = apply_gradients(name, states[name], gradient, context)
    return revise_channels(states, interaction, context), metrics


def compute_gradients(
    states: AgentStates, context: StepContext, extra: ExtraLosses | None = None
) -> tuple[Gradients, AgentStates, Interaction, Metrics]:
    """Samples a batch and plays it. Also returns the states with their new running statistics."""
    game, stage = context.game, context.stage
    sample_key, play_key, _ = _keys_of_step(context)
    batch = game.sample(sample_key, context.data) if context.epoch_batch is None else context.epoch_batch

    def loss(params: Gradients) -> tuple[Array, tuple[AgentStates, Interaction, Metrics]]:
        current = states.map(lambda name, state: state._replace(params=params.get(name, state.params)))
        interaction, collections, logged = play_training(current, batch, play_key, context)
        step = TrainingStep(interaction, current, context.progress, context.key)
        terms, measured = losses_and_measures(stage.extensions, step)
        terms += extra(current, interaction, batch) if extra else []

        total = jnp.mean(interaction.task_loss + interaction.channel_loss) + sum(jnp.mean(term) for _, term in terms)
        losses = [("task_loss", interaction.task_loss), ("channel_loss", interaction.channel_loss), *terms]
        values = as_columns([*losses, *measured, *interaction.values.items(), *logged])
        metrics = {name: jnp.mean(jnp.asarray(value, float)) for name, value in values.items()}
        return total, (collections, interaction, metrics)

    learning = {name: state.params for name, state in states.items() if name not in stage.freeze}
    gradients, (played, interaction, metrics) = jax.grad(loss, has_aux=True)(learning)
    states = states.map(
        lambda name, old: old._replace(collections=played[name].collections) if name in learning else old
    )
    return clipped(gradients, stage.clip_norm), states, interaction, metrics


def play_training(
    states: AgentStates, batch: Batch, key: Key, context: StepContext
) -> tuple[Interaction, AgentStates, NamedValues]:
    """Plays a batch in training mode. Returns its record, the new running statistics, and what modules logged."""
    agents = binding.scheduled(context.agents, context.blend, context.stage.temperature_factor)
    variables = binding.join(agents, states)
    interaction, changed = binding.apply(
        lambda bound, key: binding.play(context.game, bound, batch, key, training=True),
        agents,
        variables,
        key,
        mutable=variables.keys() - {"params"},
        frozen=context.stage.freeze,
    )
    logged = [(path[-1], value) for path, value in flatten_dict(changed.get(LOGS, {})).items()]
    return interaction, binding.split(agents, {name: changed[name] for name in changed.keys() - {LOGS}}), logged


def apply_gradients(name: str, state: AgentState, gradient: PyTree, context: StepContext) -> AgentState:
    """Returns one agent after a step of its own optimiser."""
    params, optimiser = optimise(context.stage, name, context.learning_rate, gradient, state.params, state.optimiser)
    return AgentState(params, state.collections, optimiser)


def revise_channels(states: AgentStates, interaction: Interaction, context: StepContext) -> AgentStates:
    """Lets each channel change its variables outside the optimiser, as a codebook does to restart a dead word."""
    agents, stage = context.agents, context.stage

    def revise(bound: BoundAgents, _: Key) -> None:
        for turn in interaction.turns:
            bound[turn.channel].revise(turn.latents, turn.message, context.progress)

    variables, key = binding.join(agents, states), _keys_of_step(context)[2]
    _, changed = binding.apply(revise, agents, variables, key, mutable=variables)
    revised = binding.split(agents, {name: changed[name] for name in variables})

    def kept(name: str, old: AgentState) -> AgentState:
        """At a learning rate of 0 no parameter moves, unless its optimiser has a rate of its own."""
        moves = (stage.learning_rate > 0) | (name in stage.optimisers and not callable(stage.optimisers[name]))
        params = jax.tree.map(
            lambda new, x: x if new is x else jnp.where(moves, new, x), revised[name].params, old.params
        )
        return old if name in stage.freeze else AgentState(params, revised[name].collections, old.optimiser)

    return states.map(kept)


def step_context(
    state: TrainState, hyperparameters: Hyperparameters, data: PyTree, *, game: Game, agents: Modules, stage: Stage
) -> StepContext:
    """Takes the arguments of `train_step`."""
    game, agents, stage = hyperparameters.applied_to((game, agents, stage))
    stage_key = jax.random.wrap_key_data(state.key, impl="threefry2x32")
    epoch_batch = game.epoch_batch(stage_key, state.step, data) if hasattr(game, "epoch_batch") else None
    key, progress = standard_key(jax.random.fold_in(quick_key(stage_key), state.step)), state.step / stage.steps
    blend, rate = blend_at(progress, stage.continuous_share), learning_rate_at(state.step, stage)
    return StepContext(game, agents, stage, data, key, progress, blend, rate, epoch_batch)


def _keys_of_step(context: StepContext) -> Key:
    """Returns the keys for sampling, for playing and for revising."""
    return standard_key(jax.random.split(quick_key(context.key), 3))
