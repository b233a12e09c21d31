"""Replaces members of a population by new ones, between two bursts of steps."""

import dataclasses

import jax
import numpy as np

from ctd_jax.channels.part import RECEIVER, SENDER
from ctd_jax.settings import PopulationSettings
from ctd_jax.training.stage import Stage
from ctd_jax.training.state import Owners, State, lone_pair, pair_of, seed_keys
from ctd_jax.training.step import Hyperparameters
from ctd_jax.training.trainer import Trainer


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


def renewed(
    trainer: Trainer, stage: Stage, state: State, hyperparameters: Hyperparameters, members: dict[str, list[int]]
) -> Owners:
    """Returns the owners of a state on the host, with new weights and optimisers for `members`."""
    population, step = trainer.population_of(stage), int(state.step[0])
    lone = dataclasses.replace(stage, population=PopulationSettings())
    owners = jax.tree.map(np.array, state.owners)
    for member in sorted(set().union(*members.values())):
        stream = stage.reset_stream(step, member)
        fresh = lone_pair(trainer.initial_state(lone, trainer.initial_variables(stream)).owners)
        if member in members.get(SENDER, ()) and population.lesson_steps:
            teacher = State(pair_of(state.owners, member, 0), state.step, seed_keys(trainer.seeds, stream + 1))
            fresh = fresh._replace(sender=trainer.lesson(stage, teacher, fresh.sender, hyperparameters))
        for name in (name for name, own in members.items() if member in own):
            for leaf, new in zip(*(jax.tree.leaves(getattr(own, name)) for own in (owners, fresh)), strict=True):
                leaf[:, member] = new
    if population.reset_optimisers:
        return trainer.with_new_optimisers(stage, owners)
    return owners
