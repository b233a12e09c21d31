"""Metrics built on mutual information: AMI, posdis and bosdis (equations 5 to 7)."""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

from ctd_jax.metrics.corpus import Sequences, row_ids


def entropy(*columns: np.ndarray) -> float:
    """Returns the joint entropy of columns of codes, in nats."""
    shares = np.bincount(row_ids(np.stack(columns, axis=1))) / len(columns[0])
    return float(-xlogy(shares, shares).sum())


def adjusted_mutual_information(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Returns the AMI of two labellings from `row_ids`, normalised by the mean entropy and by the larger one."""
    if first.max() == second.max() == row_ids(np.stack([first, second], axis=1)).max():
        return 1.0, 1.0  # The same partition, which includes the cases where the formula gives 0/0.
    entropies = entropy(first), entropy(second)
    expected = expected_mutual_information(np.bincount(first), np.bincount(second))
    gain = sum(entropies) - entropy(first, second) - expected
    return gain / (sum(entropies) / 2 - expected), gain / (max(entropies) - expected)


def expected_mutual_information(first_sizes: np.ndarray, second_sizes: np.ndarray) -> float:
    """The hypergeometric expectation of Vinh et al. (2009), summed once per pair of distinct cluster sizes."""
    total = int(first_sizes.sum())
    log_factorial = gammaln(np.arange(total + 1) + 1)
    sizes, repeats = np.unique(second_sizes, return_counts=True)
    expected = 0.0
    for a, a_repeats in zip(*np.unique(first_sizes, return_counts=True), strict=True):
        # Overlaps further than `reach` from their mean are less likely than 1e-20 (Bernstein's inequality).
        mean = a * sizes / total
        reach = 10 * np.sqrt(mean) + 35
        low = np.maximum(np.maximum(1, a + sizes - total), mean - reach).astype(np.int64)
        spans = np.minimum(np.minimum(a, sizes), mean + reach).astype(np.int64) - low + 1
        b = sizes.repeat(spans)
        overlap = np.arange(spans.sum()) + (low - spans.cumsum() + spans).repeat(spans)
        margins = log_factorial[a] + log_factorial[b] + log_factorial[total - a] + log_factorial[total - b]
        cells = sum(log_factorial[n] for n in (overlap, a - overlap, b - overlap, total - a - b + overlap))
        chance = np.exp(margins - cells - log_factorial[total])
        information = overlap / total * np.log(total * overlap / (a * b))
        expected += a_repeats * np.sum(repeats.repeat(spans) * chance * information)
    return float(expected)


def posdis(messages: Sequences, phrases: Sequences) -> float | None:
    """Computes positional disentanglement (equation 6): how far each place of a message tells of one attribute.

    Args:
        messages, phrases: the encoded corpus. Having no word at a place counts as one more value of that place.

    Returns:
        A score from 0 to 1, or None if no place or no attribute varies.
    """
    attributes = [(column, entropy(column)) for column in varying(phrases)]
    places = varying(messages)
    entropies = np.array([entropy(place) for place in places])
    information = [
        column_entropy + entropies - [entropy(place, column) for place in places]
        for column, column_entropy in attributes
    ]
    return _mean_gap(information, entropies)


def bosdis(messages: Sequences, phrases: Sequences) -> float | None:
    """Computes bag-of-symbols disentanglement (equation 7): how far each word's count tells of one attribute.

    Args:
        messages, phrases: the encoded corpus.

    Returns:
        A score from 0 to 1 over the words whose count varies, or None if no count or no attribute does.
    """
    bags = messages.bags().tocoo()
    entropies = _count_entropies(bags, np.zeros(bags.shape[0], np.int64))
    information = [entropy(column) + entropies - _count_entropies(bags, column + 1) for column in varying(phrases)]
    varies = entropies > 1e-12
    return _mean_gap([values[varies] for values in information], entropies[varies])


def varying(sequences: Sequences) -> list[np.ndarray]:
    """Returns the columns of codes that are not constant."""
    return [column for column in sequences.codes.T if column.min() != column.max()]


def _mean_gap(information: list[np.ndarray], entropies: np.ndarray) -> float | None:
    """Averages the lead of the most informative attribute over the runner-up, which is 0 if there is none."""
    if not information or len(entropies) == 0:
        return None
    ranked = np.sort([*information, np.zeros(len(entropies))], axis=0)
    return float(np.mean((ranked[-1] - ranked[-2]) / entropies))


def _count_entropies(bags: sparse.coo_array, column: np.ndarray) -> np.ndarray:
    """Returns for each word the joint entropy of its count and `column`, visiting only the rounds that use it."""
    rounds, words = bags.shape

    def surprise(counts: np.ndarray) -> np.ndarray:
        return -xlogy(counts / rounds, counts / rounds)

    if bags.nnz == 0:
        return np.zeros(words)
    totals, most = np.bincount(column), int(bags.data.max()) + 1
    keys = (bags.col * np.int64(len(totals)) + column[bags.row]) * most + bags.data
    cells, counts = count_keys(keys)
    used = np.bincount(cells // (most * len(totals)), surprise(counts), words)
    cells, first = np.unique(cells // most, return_index=True)
    (word, value), counts = np.divmod(cells, len(totals)), np.add.reduceat(counts, first)
    before = totals[value]
    unused = surprise(totals).sum() + np.bincount(word, surprise(before - counts) - surprise(before), words)
    return used + unused


def count_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct keys in order, and their counts. Small keys need no sorting."""
    if keys.max() > len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), counts[counts > 0]
