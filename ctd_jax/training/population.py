"""A population's training step. Its members lie along an array axis, and each step draws who plays whom."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.functional.types import Key
from ctd_jax.functional.vectors import PyTree
from ctd_jax.training.imitation import imitation_of
from ctd_jax.training.state import PAIRED, AgentState, AgentStates, TrainState, pair_of, take, without_optimisers
from ctd_jax.training.step import Metrics, StepContext, apply_gradients, compute_gradients, revise_channels, update

PAIRING = 2**31 - 1  # Folded into a step's key, beyond the extensions' numbers.


def train_population(
    state: TrainState, context_at: Callable[[TrainState], StepContext], pairs: int, steps: int
) -> tuple[TrainState, Metrics]:
    """Takes so many steps, with so many `pairs` in each. Only those who play in a step change in it.

    Each member has its own optimiser. All share the codebook, and any agent that is not the sender or the receiver.
    """
    if pairs == 1:
        return _pair_by_pair(state, context_at, steps)

    def step(state: TrainState, _: None) -> tuple[TrainState, Metrics]:
        members, metrics = _many_pairs(state.agents, context_at(state))
        return TrainState(members, state.step + 1, state.key), metrics

    return jax.lax.scan(step, state, length=steps)


def draw_pairs(key: Key, senders: int, receivers: int, pairs: int) -> tuple[Array, Array]:
    """Returns the sender and the receiver of each of so many different pairs, in a random order."""
    return jnp.divmod(jax.random.choice(key, senders * receivers, (pairs,), replace=pairs == 1), receivers)


def _draw_players(context: StepContext) -> tuple[Array, Array, Array]:
    """Returns each pair's sender and receiver, and another sender whom that one may imitate."""
    population = context.stage.members
    pair_key, model_key = jax.random.split(jax.random.fold_in(context.key, PAIRING))
    senders, receivers = draw_pairs(pair_key, *population.sizes, population.pairs_per_step)
    offsets = 1 + jax.random.randint(model_key, senders.shape, 0, max(population.senders - 1, 1))
    return senders, receivers, (senders + offsets) % population.senders


def _pair_by_pair(
    state: TrainState, context_at: Callable[[TrainState], StepContext], steps: int
) -> tuple[TrainState, Metrics]:
    """Touches no other member, so that a step's cost does not grow with the population.

    A pair is put back at the start of the next step. At the end of its own, XLA would copy all the members first.
    """

    def step(carry: tuple[TrainState, PyTree], _: None) -> tuple[tuple[TrainState, PyTree], Metrics]:
        state, last_pair = carry
        members, context = _with_pair(state.agents, *last_pair), context_at(state)
        sender, receiver, model = take(_draw_players(context), 0)
        pair, metrics = update(pair_of(members, sender, receiver, 0), context, imitation_of(members, model, context))
        return (TrainState(members, state.step + 1, state.key), (sender, receiver, pair)), metrics

    first_pair = jnp.zeros((), int), jnp.zeros((), int), pair_of(state.agents, axis=0)
    (state, last_pair), metrics = jax.lax.scan(step, (state, first_pair), length=steps)
    return state._replace(agents=_with_pair(state.agents, *last_pair)), metrics


def _many_pairs(members: AgentStates, context: StepContext) -> tuple[AgentStates, Metrics]:
    """Each pair has rounds of its own. A member takes one step, along the mean gradient of its pairs."""
    senders, receivers, models = _draw_players(context)

    def play(carry: tuple[AgentStates, dict], pairing: tuple[Array, ...]) -> tuple[tuple[AgentStates, dict], PyTree]:
        (statistics, sums), (number, sender, receiver, model) = carry, pairing
        current = statistics.map(lambda name, state: state._replace(params=members[name].params))
        pair_context = context._replace(key=jax.random.fold_in(context.key, PAIRING - 1 - number))
        gradients, pair, interaction, metrics = compute_gradients(
            pair_of(current, sender, receiver, 0), pair_context, imitation_of(current, model, pair_context)
        )
        rows = {SENDER: sender, RECEIVER: receiver}
        sums = {name: _added(sums[name], rows.get(name, ...), gradient) for name, gradient in gradients.items()}
        return (_with_pair(statistics, sender, receiver, _statistics(pair)), sums), (interaction, metrics)

    learning = {name: state.params for name, state in members.items() if name not in context.stage.freeze}
    start = _statistics(members), jax.tree.map(jnp.zeros_like, learning)
    pairings = jnp.arange(len(senders)), senders, receivers, models
    (statistics, sums), (interactions, metrics) = jax.lax.scan(play, start, pairings)
    members = members.map(lambda name, state: state._replace(collections=statistics[name].collections))

    for name, total in sums.items():
        step = functools.partial(_mean_step, name, context)
        if name not in PAIRED:
            members[name] = step(members[name], total, jnp.asarray(len(senders)))
        elif jax.tree.leaves(total):
            side = PAIRED.index(name)
            counts = jnp.bincount((senders, receivers)[side], length=context.stage.members.sizes[side])
            members[name] = jax.vmap(step)(members[name], total, counts)
    revised = revise_channels(pair_of(members, senders[-1], receivers[-1], 0), take(interactions, -1), context)
    return members.map(lambda name, state: state if name in PAIRED else revised[name]), jax.tree.map(jnp.mean, metrics)


def _mean_step(name: str, context: StepContext, state: AgentState, total: PyTree, count: Array) -> AgentState:
    stepped = apply_gradients(name, state, jax.tree.map(lambda x: x / jnp.maximum(count, 1), total), context)
    return jax.tree.map(functools.partial(jnp.where, count > 0), stepped, state)


def _statistics(states: AgentStates) -> AgentStates:
    return without_optimisers(states).map(lambda _, state: state._replace(params={}))


def _added(sums: PyTree, row: PyTree, gradient: PyTree) -> PyTree:
    return jax.tree.map(lambda total, new: total.at[row].add(new), sums, gradient)


def _with_pair(members: AgentStates, sender: Array, receiver: Array, pair: AgentStates) -> AgentStates:
    """Puts a pair back among the members, with the agents that all pairs share."""
    rows = {SENDER: sender, RECEIVER: receiver}

    def put(name: str, state: AgentState) -> AgentState:
        insert = functools.partial(jax.lax.dynamic_update_index_in_dim, index=rows.get(name), axis=0)
        return jax.tree.map(insert, members[name], state) if name in PAIRED else state

    return pair.map(put)
