"""Balanced pools: an order of objects in which every stretch mixes the concepts evenly.

A sender's mean over a few random targets is dominated by the concepts that they happen to share, and the gradient of
that noise drowns fine distinctions such as ellipse against rectangle. In a balanced pool the other concepts cancel.
"""

import dataclasses

import numpy as np

from ctd_jax.data.kinds import number_rows
from ctd_jax.functional.sampler import BalancedOrder, RoundSampler

ORDER_LENGTH = 4096
CANDIDATES = 128
# These keep a tour's cost from growing with a world's attributes and concepts.
MAX_PAIRS = 2**24  # Rows times attributes squared. A larger world's tour is made from a sample of its rows.
PAIRS_PER_STEP = 2**15  # Wide rows get fewer candidates.
TALLIES = 16_411  # A prime. Pairs of concepts that outnumber it share tallies.


def balanced(sampler: RoundSampler) -> RoundSampler:
    """Adds a tour that shows each object about as often as drawing a phrase and then one of its targets would.

    A stop of the tour is a combination of concepts, and shows any of its objects. If the balanced order misses a
    combination, a shuffled pass over all of them follows it. So every object of the sampler can be drawn.
    """
    rng = np.random.default_rng(0)
    if len(sampler.members) <= (most := MAX_PAIRS // sampler.objects.shape[1] ** 2):
        members, chances = sampler.members, np.repeat(1 / sampler.counts, sampler.counts) / len(sampler.phrases)
    else:
        phrases = np.arange(most) % len(sampler.phrases)
        members = sampler.members[sampler.starts[phrases] + rng.integers(sampler.counts[phrases])]
        chances = np.full(most, 1 / most)
    _, kinds, counts = np.unique(
        number_rows(sampler.objects[sampler.visible])[0], return_inverse=True, return_counts=True
    )
    member_kinds = kinds[np.searchsorted(sampler.visible, members)]
    stops = member_kinds[balanced_order(sampler.objects[members], chances)]
    if len(np.unique(stops)) < len(counts):
        visits = np.rint(np.bincount(member_kinds, chances, len(counts)) * len(counts)).clip(1).astype(int)
        stops = np.append(stops, rng.permutation(np.repeat(np.arange(len(counts)), visits)))
    starts = (counts.cumsum() - counts)[stops].astype(np.int32)
    tour = BalancedOrder(sampler.visible[np.argsort(kinds, kind="stable")], starts, counts[stops].astype(np.int32))
    return dataclasses.replace(sampler, balanced_order=tour)


def balanced_order(concepts: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Orders rows of `concepts` so that each pair of concepts comes up at the rate that `chances` gives it.

    This is herding (Welling, 2009): of a few random rows, take the one whose pairs are furthest behind their rate.
    """
    size = concepts.max() + 2
    padded = concepts % size  # NO_CONCEPT becomes one more concept.
    pairs = (padded[:, :, None] * size + padded[:, None, :]).reshape(len(concepts), -1) % TALLIES
    rates = np.bincount(pairs.ravel(), chances.repeat(pairs.shape[1]), min(size * size, TALLIES))
    tried = np.clip(PAIRS_PER_STEP // pairs.shape[1], 2, CANDIDATES)
    arrears = np.zeros_like(rates)
    tour = []
    for candidates in np.random.default_rng(0).choice(len(concepts), (ORDER_LENGTH, tried), p=chances):
        tour.append(candidates[arrears[pairs[candidates]].sum(axis=1).argmax()])
        arrears += rates - np.bincount(pairs[tour[-1]], minlength=len(rates))
    return np.array(tour)
