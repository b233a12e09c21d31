"""Topographic similarity: whether close phrases get close messages."""

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from ctd_jax.metrics.corpus import Sequences

MAX_PAIRS = 500_000  # Every pair of 1,000 rounds; larger corpora get a seeded sample of this size.


def topsim(messages: Sequences, phrases: Sequences) -> float | None:
    """Spearman correlation of phrases' Hamming distance with messages' edit distance over their mean length."""
    first, second = _pairs(len(messages.codes))
    lengths = messages.lengths
    texts = np.array(["".join(map(chr, row[:n])) for row, n in zip(messages.codes.tolist(), lengths, strict=True)], "O")
    edits = cpdist(texts[first], texts[second], scorer=Levenshtein.distance)
    hamming = np.sum([column[first] != column[second] for column in phrases.codes.T], axis=0)
    ranks = _ranks(hamming), _ranks(2 * edits / np.maximum(lengths[first] + lengths[second], 1))
    if len(first) == 0 or any(np.ptp(rank) == 0 for rank in ranks):
        return None
    return float(np.corrcoef(*ranks)[0, 1])


def _pairs(count: int) -> tuple[np.ndarray, ...]:
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return np.triu_indices(count, k=1)
    rng = np.random.default_rng(0)
    first = rng.integers(count, size=MAX_PAIRS)
    return first, (first + rng.integers(1, count, size=MAX_PAIRS)) % count


def _ranks(values: np.ndarray) -> np.ndarray:
    """Mean ranks. Distances take few distinct values, which makes this much quicker than a general ranking."""
    distinct, counts = np.unique(values, return_counts=True)
    return (counts.cumsum() - counts / 2)[np.searchsorted(distinct, values)]
