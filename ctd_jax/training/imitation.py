"""A sender learns another's messages: those of a better peer as it plays, or its predecessor's before it begins."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels import Message, Turn
from ctd_jax.channels.part import SENDER
from ctd_jax.errors import UserError
from ctd_jax.functional.types import Batch, Key, Losses
from ctd_jax.functional.vectors import PyTree
from ctd_jax.games import Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.settings.options import is_on
from ctd_jax.training import binding
from ctd_jax.training.extension import NamedValues
from ctd_jax.training.optimisers import clipped
from ctd_jax.training.state import AgentState, AgentStates, take
from ctd_jax.training.step import ExtraLosses, StepContext, apply_gradients, play_training


def imitation_of(members: AgentStates, model: Array, context: StepContext) -> ExtraLosses | None:
    """Returns the loss by which a sender learns the messages of sender `model`, where those serve a batch better."""
    population = context.stage.members
    if not is_on(population.imitation) or population.senders == 1:
        return None

    def losses(pair: AgentStates, interaction: Interaction, batch: Batch) -> NamedValues:
        fixed = jax.lax.stop_gradient(pair)
        with_model = fixed._replace(sender=take(members.sender._replace(optimiser=()), model))
        usual, modelled = (_play_greedily(states, batch, context) for states in (fixed, with_model))
        better = modelled.task_loss.mean() < usual.task_loss.mean()
        loss = _imitation_loss(pair, interaction, _senders_turn(modelled).message, context)
        return [("imitation", population.imitation * context.blend * better * loss)]

    return losses


def take_lesson(teacher: AgentStates, pupil: AgentState, context: StepContext) -> AgentState:
    """Returns a new sender after `population.lesson_steps` on one sample of the messages of the `teacher`'s sender.

    Nothing else learns, and the pupil's optimiser is still new afterwards.
    """
    population = context.stage.members
    context = context._replace(blend=jnp.ones(()), learning_rate=jnp.asarray(context.stage.learning_rate))

    def example(number: Array | int) -> tuple[Batch, Message]:
        batch = context.game.sample(jax.random.fold_in(context.key, number), context.data)
        return batch, _senders_turn(_play_greedily(teacher, batch, context)).message

    size = len(jax.eval_shape(example, 0)[1].words)

    def step(state: AgentState, count: Array) -> tuple[AgentState, None]:
        batch, message = example(number := count % math.ceil(population.lesson_rounds / size))
        in_sample = number * size + jnp.arange(size) < population.lesson_rounds

        def loss(params: PyTree) -> tuple[Array, AgentStates]:
            states = teacher._replace(sender=state._replace(params=params))
            interaction, played, _ = play_training(states, batch, context.key, context)
            return jnp.mean(_imitation_loss(states, interaction, message, context), where=in_sample), played

        gradient, played = jax.grad(loss, has_aux=True)(state.params)
        state = state._replace(collections=played.sender.collections)
        return apply_gradients(SENDER, state, clipped(gradient, context.stage.clip_norm), context), None

    return jax.lax.scan(step, pupil, jnp.arange(population.lesson_steps))[0]._replace(optimiser=pupil.optimiser)


def _play_greedily(states: AgentStates, batch: Batch, context: StepContext) -> Interaction:
    """Plays training rounds as scoring would, with the likeliest words."""

    def play(bound: BoundAgents, key: Key) -> Interaction:
        return binding.play(context.game, bound, batch, key, training=False)

    return binding.apply(play, context.agents, binding.join(context.agents, states), context.key)[0]


def _imitation_loss(states: AgentStates, interaction: Interaction, message: Message, context: StepContext) -> Losses:
    """Returns for each round how far the sender is from saying `message` in its turn."""
    turn, agents = _senders_turn(interaction), binding.scheduled(context.agents, 1.0, context.stage.temperature_factor)

    def loss(bound: BoundAgents, _: Key) -> Losses:
        if hasattr(context.game, "imitation_loss"):
            return context.game.imitation_loss(bound, turn, message)
        return bound[turn.channel].imitation_loss(turn.latents, message)

    return binding.apply(loss, agents, binding.join(agents, states), context.key)[0]


def _senders_turn(interaction: Interaction) -> Turn:
    turns = [turn for turn in interaction.turns if turn.speaker == SENDER]
    if len(turns) != 1:
        raise UserError(f"Imitation and lessons need a sender that speaks once, but this one has {len(turns)} turns.")
    return turns[0]
