"""Balanced pools: an order of objects in which every run of neighbours mixes the concepts evenly.

A sender averages a few random targets, and the concepts that those happen to share dominate the mean. The gradient of
that noise hides fine distinctions, such as ellipse against rectangle. In a balanced pool the other concepts cancel.
"""

import dataclasses

import numpy as np

from ctd_jax.data.kinds import number_rows
from ctd_jax.functional.sampler import BalancedOrder, RoundSampler

ORDER_LENGTH = 4096
CANDIDATES = 128
# These keep the cost of an order from growing with a world's attributes and concepts.
MAX_PAIRS = 2**24  # Rows times attributes squared. A larger world's order is made from a sample of its rows.
PAIRS_PER_STEP = 2**15  # Wide rows get fewer candidates.
HASH_BUCKETS = 16_411  # A prime. If there are more pairs of concepts, some share a counter.


def balanced(sampler: RoundSampler) -> RoundSampler:
    """Gives a sampler a `balanced_order`.

    Each position of the order is a combination of concepts, and shows any object that has it. If the order misses a
    combination, a shuffled pass over all of them is appended, so that every object can be drawn.

    Args:
        sampler: a sampler on the host.

    Returns:
        A copy whose order shows each object about as often as drawing a phrase and then one of its targets would.
    """
    rng = np.random.default_rng(0)
    if len(sampler.members) <= (max_rows := MAX_PAIRS // sampler.objects.shape[1] ** 2):
        members, probabilities = sampler.members, np.repeat(1 / sampler.counts, sampler.counts) / len(sampler.phrases)
    else:
        phrases = np.arange(max_rows) % len(sampler.phrases)
        members = sampler.members[sampler.starts[phrases] + rng.integers(sampler.counts[phrases])]
        probabilities = np.full(max_rows, 1 / max_rows)
    _, combinations, counts = np.unique(
        number_rows(sampler.objects[sampler.visible])[0], return_inverse=True, return_counts=True
    )
    member_combinations = combinations[np.searchsorted(sampler.visible, members)]
    sequence = member_combinations[balanced_order(sampler.objects[members], probabilities)]
    if len(np.unique(sequence)) < len(counts):
        visits = np.rint(np.bincount(member_combinations, probabilities, len(counts)) * len(counts)).clip(1).astype(int)
        sequence = np.append(sequence, rng.permutation(np.repeat(np.arange(len(counts)), visits)))
    starts = (counts.cumsum() - counts)[sequence].astype(np.int32)
    order = BalancedOrder(
        sampler.visible[np.argsort(combinations, kind="stable")], starts, counts[sequence].astype(np.int32)
    )
    return dataclasses.replace(sampler, balanced_order=order)


def balanced_order(concepts: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Orders rows so that each pair of concepts comes up at its expected rate.

    This is herding (Welling, 2009): of a few random rows, take the one whose pairs are furthest behind their rate.

    Args:
        concepts: `[rows, attributes]` concept ids.
        chances: `[rows]`, the probability of each row.

    Returns:
        `[ORDER_LENGTH]` indices of rows.
    """
    size = concepts.max() + 2
    padded = concepts % size  # NO_CONCEPT becomes one more concept.
    pairs = (padded[:, :, None] * size + padded[:, None, :]).reshape(len(concepts), -1) % HASH_BUCKETS
    rates = np.bincount(pairs.ravel(), chances.repeat(pairs.shape[1]), min(size * size, HASH_BUCKETS))
    num_candidates = np.clip(PAIRS_PER_STEP // pairs.shape[1], 2, CANDIDATES)
    deficits = np.zeros_like(rates)
    order = []
    for candidates in np.random.default_rng(0).choice(len(concepts), (ORDER_LENGTH, num_candidates), p=chances):
        order.append(candidates[deficits[pairs[candidates]].sum(axis=1).argmax()])
        deficits += rates - np.bincount(pairs[order[-1]], minlength=len(rates))
    return np.array(order)
