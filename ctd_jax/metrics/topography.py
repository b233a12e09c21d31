"""Topographic similarity: whether close phrases get close messages."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist, cpdist

from ctd_jax.errors import UserError
from ctd_jax.metrics.corpus import Sequences

MAX_PAIRS = 500_000  # Every pair of 1,000 rounds; larger corpora get a seeded sample of this size.
BLOCK_VALUES = 2**21
DISTANCES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "euclidean": lambda first, second: np.linalg.norm(first - second, axis=1),
    "manhattan": lambda first, second: np.abs(first - second).sum(axis=1),
    "cosine": lambda first, second: 1 - np.sum(first * second, axis=1),  # Of unit vectors.
}


def topsim(messages: Sequences, phrases: Sequences) -> float | None:
    """Computes topographic similarity, with Hamming distance between phrases.

    Args:
        messages, phrases: the encoded corpus.

    Returns:
        Spearman's correlation of the phrases' distances with the messages' edit distances over their mean length. It is
        None if either distance never varies.
    """
    columns = np.ascontiguousarray(phrases.codes.T)

    def hamming(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        count, zero = len(phrases.codes), np.zeros((), np.int16)
        if count**2 > 4 * MAX_PAIRS:
            return sum((column[first] != column[second] for column in columns), zero)
        return sum((column[:, None] != column for column in columns), zero).take(first * count + second)

    return _correlation(messages, hamming)


def numeric_topsim(messages: Sequences, numbers: np.ndarray) -> float | None:
    """Computes `topsim` for `[rounds, n]` small integers, with Manhattan distance between them."""
    rows = np.ascontiguousarray(numbers, np.int16)

    def manhattan(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("pn->p", abs(rows.take(first, axis=0) - rows.take(second, axis=0)), dtype=np.int32)

    return _correlation(messages, manhattan)


def vector_topsim(messages: Sequences, vectors: np.ndarray, name: str) -> float | None:
    """Computes `topsim` for `[rounds, n]` measurements, with the distance `name` of `DISTANCES`."""

    def order(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        distances = vector_distances(vectors, name, first, second)
        scale = 1.0 if name == "cosine" else distances.max(initial=0) or 1.0
        return np.unique((distances / scale).round(12), return_inverse=True)[1]  # Rounding must not break ties.

    return _correlation(messages, order)


def vector_distances(vectors: np.ndarray, name: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the distance between each row in `first` and the one in `second`."""
    if name == "cosine":
        if not (norms := np.linalg.norm(vectors, axis=1, keepdims=True)).all():
            raise UserError(f"Phrase {norms.argmin() + 1} is all zeros, and has no cosine; choose another distance.")
        vectors = vectors / norms
    blocks = np.array_split(np.arange(len(first)), 1 + len(first) * vectors.shape[1] // BLOCK_VALUES)
    return np.concatenate([DISTANCES[name](vectors[first[block]], vectors[second[block]]) for block in blocks])


def _correlation(messages: Sequences, distance: Callable[[np.ndarray, np.ndarray], ArrayLike]) -> float | None:
    count, lengths = len(messages.codes), messages.lengths
    if count * (count - 1) // 2 <= MAX_PAIRS:
        first, second = _all_pairs(count)
        texts = as_texts(messages)
        edits = cdist(texts, texts, scorer=Levenshtein.distance).take(first * count + second)
    else:
        rng, array = np.random.default_rng(0), np.array(as_texts(messages), object)
        first = rng.integers(count, size=MAX_PAIRS)
        second = (first + rng.integers(1, count, size=MAX_PAIRS)) % count
        edits = cpdist(array[first], array[second], scorer=Levenshtein.distance)
    distances = np.asarray(distance(first, second))
    span = 2 * lengths.max() + 1
    relative = 2 * np.arange(span)[:, None] / np.arange(span).clip(1)  # By edits and by the sum of the two lengths.
    both_lengths = lengths.take(first) + lengths.take(second) if np.ptp(lengths) else span - 1
    phrase_ranks = _standard_ranks(distances, np.arange(distances.max(initial=0) + 1))
    message_ranks = _standard_ranks(edits.astype(np.intp) * span + both_lengths, relative.ravel())
    if phrase_ranks is None or message_ranks is None:
        return None
    return float(np.clip(np.mean(phrase_ranks * message_ranks), -1, 1))


@functools.lru_cache(1)
def _all_pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, k=1)


def as_texts(messages: Sequences) -> list[str]:
    """Turns each word into one character, for rapidfuzz. Padding becomes trailing zeros, which NumPy drops."""
    return np.ascontiguousarray(messages.codes + 1, np.uint32).view(f"U{messages.codes.shape[1]}").ravel().tolist()


def _standard_ranks(codes: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Returns the mean ranks of `values[codes]`, scaled to mean 0 and variance 1, or None if they never vary.

    Distances take few distinct values, so counting them beats sorting.
    """
    order = np.unique(values, return_inverse=True)[1]
    counts = np.bincount(order, np.bincount(codes, minlength=len(values)))
    if np.count_nonzero(counts) < 2:
        return None
    ranks = counts.cumsum() - counts / 2 - len(codes) / 2
    return (ranks / np.sqrt(np.average(ranks**2, weights=counts)))[order].take(codes)
