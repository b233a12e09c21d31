"""Batches in which every round is about another concept, and the objects are weighted back to their true shares."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ctd_jax.data.kinds import number_rows
from ctd_jax.functional import Observations, Rounds, RoundSampler, View
from ctd_jax.functional.rounds import to_index
from ctd_jax.functional.types import Key

# The sender's pool and the receiver's get so many targets for each round, so that a rare concept has some too. With
# fewer, a sender does not know a concept again from one step to the next.
OWN_TARGETS = (6, 1)
EVENNESS = 0.25


class Weights(NamedTuple):
    """What each object of the two pools counts for. Each pool's weights sum to 1."""

    sender: Array
    receiver: Array


def evened(sampler: RoundSampler) -> RoundSampler:
    """Has an object count for less the commoner its combination is, so that agents rely less on what comes together.

    Args:
        sampler: a sampler on the host.
    """
    _, combinations, counts = np.unique(
        number_rows(sampler.objects[sampler.visible])[0], return_inverse=True, return_counts=True
    )
    weights = np.zeros(len(sampler.objects), np.float32)
    weights[sampler.visible] = counts[combinations] ** -EVENNESS
    return dataclasses.replace(sampler, weights=weights)


@dataclass(frozen=True)
class ConceptDrawing:
    """Draws a round for each concept in a random order, or for so many `rounds` of them if there are more.

    Each agent's pool has `OWN_TARGETS` for every round, and so many objects drawn from all as `pools` says.
    """

    rounds: int
    style_size: int
    pools: tuple[int, int]

    def __call__(self, key: Key, sampler: RoundSampler) -> tuple[Rounds, Weights]:
        phrase_key, *pool_keys = jax.random.split(key, 3)
        count = min(self.rounds, len(sampler.phrases))
        phrases = jax.lax.top_k(jax.random.uniform(phrase_key, (len(sampler.phrases),)), count)[1]
        pools = map(functools.partial(self._pool, sampler, phrases), pool_keys, OWN_TARGETS, self.pools)
        views, weights = zip(*pools, strict=True)
        return Rounds(*views), Weights(*weights)

    def _pool(self, sampler: RoundSampler, phrases: Array, key: Key, each: int, size: int) -> tuple[View, Array]:
        """A round's own targets are evenly spaced among its concept's objects, so none comes twice if it need not."""
        draws = jax.random.uniform(key, (each * len(phrases) + size, 1 + self.style_size))
        spaced = (draws[: len(phrases), 0] + jnp.arange(each)[:, None]) / each
        targets = sampler.members[sampler.starts[phrases] + to_index(spaced, sampler.counts[phrases])]
        objects = jnp.append(targets, sampler.visible[to_index(draws[-size:, 0], len(sampler.visible))])

        asked = sampler.phrases[phrases][:, None]
        view = View(
            Observations(objects, draws[:, 1:], jnp.zeros_like(objects)),
            sampler.is_target(asked, sampler.objects[objects]),
            sampler.distracts(asked, objects),
        )
        expected_draws = size / len(sampler.visible) + (each / sampler.counts[phrases]) @ view.targets
        weights = (1 if sampler.weights is None else sampler.weights[objects]) / expected_draws
        return view, weights / weights.sum()
