"""Replaces members of a population by new ones, between two bursts of steps."""

import jax
import numpy as np

from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.settings import PopulationSettings
from ctd_jax.training.plan import Plan
from ctd_jax.training.state import AgentStates, TrainState, pair_of, sizes_of


def due(population: PopulationSettings, frozen: tuple[str, ...], step: int) -> dict[str, list[int]]:
    """Returns the senders and the receivers that are replaced after so many steps, if any are.

    >>> due(PopulationSettings(receivers=3, reset_every=600, staggered=True), (), 400)
    {'receiver': [1]}
    """
    sizes = dict(zip((SENDER, RECEIVER), population.sizes, strict=True))
    return {
        name: [(step // interval - 1) % sizes[name]] if population.staggered else list(range(sizes[name]))
        for name, interval in population.reset_intervals.items()
        if step and step % interval == 0 and name not in frozen
    }


def renewed(plan: Plan, state: TrainState, members: dict[str, list[int]]) -> AgentStates:
    """Returns the agents of a state on the host, with new weights and optimisers for `members`."""
    population, agents = plan.stage.members, jax.tree.map(np.array, state.agents)
    for member in sorted(set().union(*members.values())):
        stream = plan.stage.reset_stream(int(state.step[0]), member)
        fresh = plan.with_optimisers(plan.new_agents(stream))
        if member in members.get(SENDER, ()) and population.lesson_steps:
            teacher = TrainState(pair_of(state.agents, member, 0), state.step, plan.keys(stream + 1))
            fresh[SENDER] = plan.teach(teacher, fresh.sender)
        for name in (name for name, numbers in members.items() if member in numbers):
            for leaf, new in zip(jax.tree.leaves(agents[name]), jax.tree.leaves(fresh[name]), strict=True):
                leaf[:, member] = new
    if not population.reset_optimisers:
        return agents
    senders, receivers = sizes_of(agents)
    pairs = [pair_of(agents, member % senders, member % receivers) for member in range(max(senders, receivers))]
    return plan.initial_state(*pairs).agents
