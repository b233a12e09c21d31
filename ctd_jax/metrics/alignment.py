"""Context independence (equation 8), from IBM Model 1 fitted in both directions without a null word."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from ctd_jax.metrics.corpus import ABSENT, Sequences, bags_of, cooccurrences, distinct_rows

MAX_ITERATIONS = 200
TOLERANCE = 1e-7
THREADS = 2
PART_LINKS = 2**18  # EM is bound by memory traffic, so it reads a part twice while that is in the cache.

# A block of `_links`: the matrix, its transpose and the tokens' counts.
Part = tuple[sparse.csr_array, sparse.csc_array, np.ndarray]


def context_independence(messages: Sequences, phrases: Sequences) -> float:
    """Measures how far each concept has one word that predicts it and that it predicts.

    A concept's word is the one that best predicts it. Among equals, it is the one that the concept is most often given.

    Args:
        messages, phrases: the encoded corpus.

    Returns:
        The mean over concepts of p(word | concept) × p(concept | word).
    """
    word, concept = np.nonzero(cooccurrences(messages, phrases))
    if len(word) == 0:
        return 0.0
    pairs = np.zeros((len(messages.symbols), len(phrases.symbols)), np.int32)
    pairs[word, concept] = np.arange(len(word))
    word_given_concept = _fit_model_one(list(_links(phrases, messages, pairs.T, len(word))), concept)
    concept_given_word = _fit_model_one(list(_links(messages, phrases, pairs, len(word))), word)
    ranking = np.lexsort((-word_given_concept, -concept_given_word.round(5), concept))
    best = ranking[np.unique(concept[ranking], return_index=True)[1]]
    return float(np.sum(word_given_concept[best] * concept_given_word[best]) / len(phrases.symbols))


def _links(sources: Sequences, outputs: Sequences, pairs: np.ndarray, count: int) -> Iterator[Part]:
    """Yields, in blocks, a sparse `[tokens, count]` matrix of the pairs that could explain each token.

    A token is one output symbol together with one bag of source symbols. Its weight is how often the two share a round.
    """
    bags = np.sort(sources.codes)
    rows, bag_ids = distinct_rows(bags)
    bags = bags[rows]
    tokens = (bags_of(bag_ids[:, None], len(bags)).T.tocsr() @ outputs.bags()).tocoo()
    step = max(1, max(PART_LINKS, count) // bags.shape[1])
    ones = np.ones(step * bags.shape[1])
    for start in range(0, tokens.nnz, step):
        given = bags[tokens.row[start : start + step]]
        present = given != ABSENT
        indices = pairs[given, tokens.col[start : start + step, None]][present]
        ends = np.append(0, present.sum(axis=1).cumsum()).astype(np.int32)
        links = sparse.csr_array((ones[: len(indices)], indices, ends), (len(given), count))
        yield links, links.T, tokens.data[start : start + step].astype(float)


def _fit_model_one(parts: list[Part], given: np.ndarray) -> np.ndarray:
    """Runs EM from a uniform start and returns each pair's probability, conditional on its `given` symbol."""
    probabilities = np.ones(len(given))

    def expected(part: Part) -> np.ndarray:
        links, transposed, weights = part
        # A token with an empty bag divides by zero, but has no links to pass that on.
        with np.errstate(divide="ignore"):
            return transposed @ (weights / (links @ probabilities))

    with ThreadPoolExecutor(THREADS) as threads:
        for _ in range(MAX_ITERATIONS):
            counts = probabilities * sum((threads.map if len(parts) > 1 else map)(expected, parts))
            previous, probabilities = probabilities, np.maximum(counts / np.bincount(given, counts)[given], 1e-100)
            if np.abs(probabilities - previous).max() < TOLERANCE:
                break
    return probabilities
