"""Binds Flax modules to their variables by name, so that a game can call them."""

import contextlib
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import core
from flax.traverse_util import flatten_dict, unflatten_dict

from ctd_jax.channels import Channel, Turn
from ctd_jax.channels.part import LOGS
from ctd_jax.errors import UserError
from ctd_jax.functional.types import Batch, Key, Scalar, Variables
from ctd_jax.games import Game, Interaction
from ctd_jax.games.protocol import BoundAgents
from ctd_jax.training.checks import check_interaction
from ctd_jax.training.state import AgentState, AgentStates

Modules = Mapping[str, Any]  # The agents and the channels by name. Each is a Flax module with methods of its own.
Result = TypeVar("Result")
TRAINING_FLAGS = ("training", "train")  # The arguments that are switched off for a frozen agent.


def play(game: Game, agents: BoundAgents, batch: Batch, key: Key, training: bool) -> Interaction:
    """Plays a batch, and returns its record with the task loss and the channels' losses."""
    task_loss, interaction = game.play(agents, batch, key, training=training)
    if jnp.ndim(task_loss) != 1:
        raise UserError(f"{type(game).__name__}.play gave a loss of shape {jnp.shape(task_loss)}; give [rounds].")
    if not isinstance(interaction, Interaction) or isinstance(interaction.turns, Turn):
        raise UserError(f"{type(game).__name__}.play must return its losses and Interaction([turn, ...]).")
    channel_loss = jnp.zeros_like(task_loss) if interaction.channel_loss is None else interaction.channel_loss
    for turn in interaction.turns:
        if turn.channel not in agents:
            raise UserError(f"The channel {turn.channel} is inside an agent; give it a name of its own among them.")
        channel_loss += agents[turn.channel].loss(turn.message, task_loss, training)
    return interaction.replace(task_loss=task_loss, channel_loss=channel_loss)


def initial_variables(game: Game, agents: Modules, batch: Batch, key: Key) -> Variables:
    """Returns new variables for all that one play of `batch` uses. What a module only sows is no state."""
    sent: dict[int, Turn] = {}

    def note_turns(method: Callable, args: tuple, kwargs: dict, context: nn.module.InterceptorContext) -> object:
        result = method(*args, **kwargs)
        if isinstance(context.module, Channel) and isinstance(result, Turn):
            sent[id(result.message)] = result
        return result

    def first_play(scope: core.Scope) -> None:
        with nn.intercept_methods(note_turns):
            interaction = play(game, _bound(agents, scope), batch, scope.make_rng("channel"), False)
        check_interaction(type(game).__name__, interaction, list(sent.values()))

    _, variables = core.init(first_play)(key)
    return {
        collection: tree
        for collection, tree in variables.items()
        if not any(isinstance(leaf, tuple) for leaf in flatten_dict(tree).values())
    }


def apply(
    function: Callable[[BoundAgents, Key], Result],
    agents: Modules,
    variables: Variables,
    key: Key,
    *,
    mutable: Collection[str] = (),
    frozen: Collection[str] = (),
) -> tuple[Result, Variables]:
    """Calls `function(bound agents, key)`, and returns its result with the `mutable` collections afterwards.

    Any random stream that a module asks for is drawn from `key`. The `frozen` agents run as they do in scoring.
    """
    switched_off = [(name,) for name in frozen if name in agents and not isinstance(agents[name], Channel)]

    def as_in_scoring(method: Callable, args: tuple, kwargs: dict, context: nn.module.InterceptorContext) -> object:
        if context.module.scope is None or context.module.path[:1] not in switched_off:
            return method(*args, **kwargs)
        arguments = inspect.signature(context.orig_method).bind(*args, **kwargs)
        arguments.arguments.update({flag: False for flag in TRAINING_FLAGS if flag in arguments.signature.parameters})
        return method(*arguments.args, **arguments.kwargs)

    def in_scope(scope: core.Scope) -> Result:
        with nn.intercept_methods(as_in_scoring) if switched_off else contextlib.nullcontext():
            return function(_bound(agents, scope), scope.make_rng("channel"))

    rngs = {"channel": key, "params": jax.random.fold_in(key, 1)}  # Flax draws any unnamed stream from `params`.
    return core.apply(in_scope, mutable=[*mutable, LOGS])(variables, rngs=rngs)


def evaluate(game: Game, agents: Modules, variables: Variables, batch: Batch, key: Key) -> Interaction:
    """Plays a batch for scoring. An accelerator's default products are so coarse that they reorder near words."""
    with jax.default_matmul_precision("highest"):
        return apply(lambda bound, key: play(game, bound, batch, key, False), agents, variables, key)[0]


def channels_of(agents: Modules) -> dict[str, Channel]:
    return {name: module for name, module in agents.items() if isinstance(module, Channel)}


def scheduled(agents: Modules, blend: Scalar, temperature_factor: Scalar = 1.0) -> Modules:
    """Returns the agents with their channels as they are at one step of a stage."""
    channels = channels_of(agents).items()
    return {**agents, **{name: channel.scheduled(blend, temperature_factor) for name, channel in channels}}


def without_noise(agents: Modules) -> Modules:
    return {**agents, **{name: channel.without_noise() for name, channel in channels_of(agents).items()}}


def state_names(agents: Modules) -> list[str]:
    """Returns the name of each agent's state, and of what each channel shares."""
    return [getattr(module, "shared_name", "") or name for name, module in agents.items()]


def split(agents: Modules, variables: Variables) -> AgentStates:
    """Gives each agent its variables. A channel's halves go to its speaker and its listener."""
    channels, names = channels_of(agents), dict(zip(agents, state_names(agents), strict=True))
    flat: dict[str, dict] = {name: {} for name in names.values()}
    for (collection, module, *path), leaf in flatten_dict(dict(variables)).items():
        if module in channels and (owner := channels[module].owner_of(path[0])):
            flat[owner][collection, module, *path] = leaf
        elif module not in channels and path[0] in channels:
            raise UserError(f"The agent {module} has a layer named {path[0]}, as a channel is; rename one of them.")
        else:
            flat[names[module]][collection, *path] = leaf
    return AgentStates({name: AgentState.of(unflatten_dict(leaves)) for name, leaves in flat.items()})


def join(agents: Modules, states: AgentStates) -> Variables:
    """Undoes `split`."""
    channels, flat = channels_of(agents), {}
    for module, name in zip(agents, state_names(agents), strict=True):
        for (collection, *path), leaf in flatten_dict(states[name].variables).items():
            is_half = module not in channels and path[0] in channels
            flat[(collection, *path) if is_half else (collection, module, *path)] = leaf
    return unflatten_dict(flat)


def check_agents(agents: Modules) -> None:
    """Refuses anything but Flax modules by name, and a channel that joins agents who are not there."""
    if not isinstance(agents, Mapping) or not all(isinstance(module, nn.Module) for module in agents.values()):
        raise UserError('The agents must be a dict of Flax modules, as in {"sender": Sender(), "channel": ...}.')
    channels = channels_of(agents)
    players = [name for name in agents if name not in channels]
    for name, channel in channels.items():
        for role in ("speaker", "listener"):
            if getattr(channel, role) not in players:
                raise UserError(
                    f"The {role} of the channel {name} is {getattr(channel, role)!r}; give it {role}= one of "
                    f"{', '.join(players)}."
                )
        channel.check_length(channel.length)
    if len(set(state_names(agents))) < len(agents):
        raise UserError("A channel's shared_name is also the name of another channel or agent; rename one.")


def _bound(agents: Modules, scope: core.Scope) -> BoundAgents:
    return {name: module.copy(parent=scope.push(name)) for name, module in agents.items()}
