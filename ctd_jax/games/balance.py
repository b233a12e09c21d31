"""Balanced pools: an order of objects in which every stretch mixes the concepts evenly.

A sender's mean over a few random targets is dominated by the concepts that they happen to share, and the gradient of
that noise drowns fine distinctions such as ellipse against rectangle. In a balanced pool the other concepts cancel.
"""

import numpy as np

TOUR_LENGTH = 4096
CANDIDATES = 128
# These keep a tour's cost from growing with a world's attributes and concepts.
MAX_PAIRS = 2**24  # Rows times attributes squared. A larger world's tour is made from a sample of its rows.
PAIRS_PER_STEP = 2**15  # Wide rows get fewer candidates.
TALLIES = 16_411  # A prime. Pairs of concepts that outnumber it share tallies.


def balanced_tour(concepts: np.ndarray, chances: np.ndarray) -> np.ndarray:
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
    for candidates in np.random.default_rng(0).choice(len(concepts), (TOUR_LENGTH, tried), p=chances):
        tour.append(candidates[arrears[pairs[candidates]].sum(axis=1).argmax()])
        arrears += rates - np.bincount(pairs[tour[-1]], minlength=len(rates))
    return np.array(tour)
