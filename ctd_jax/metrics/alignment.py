"""Context independence (equation 8), from IBM Model 1 fitted in both directions without a null word."""

import numpy as np
from scipy import sparse

from ctd_jax.metrics.corpus import ABSENT, Sequences, row_ids

MAX_ITERATIONS = 200
TOLERANCE = 1e-7


def context_independence(messages: Sequences, phrases: Sequences) -> float:
    """A concept's word is the one that best predicts it; among equals, the one it uses most."""
    bags = np.hstack([np.sort(messages.codes), np.sort(phrases.codes)])
    _, rounds, repeats = np.unique(row_ids(bags), return_index=True, return_counts=True)
    words, concepts = messages.codes[rounds], phrases.codes[rounds]
    round_, word_place, concept_place = np.nonzero((words != ABSENT)[:, :, None] & (concepts != ABSENT)[:, None, :])
    if len(round_) == 0:
        return 0.0
    count = len(phrases.symbols)
    pairs, pair = np.unique(words[round_, word_place] * count + concepts[round_, concept_place], return_inverse=True)
    word, concept = np.divmod(pairs, count)

    def fit(place: np.ndarray, width: int, given: np.ndarray) -> np.ndarray:
        where = (round_ * width + place).astype(np.int32), pair.astype(np.int32)  # EM is bound by memory traffic.
        links = sparse.csr_array((np.ones(len(pair)), where), (len(rounds) * width, len(pairs)))
        return _model_one(links, repeats.repeat(width), given)

    word_given_concept = fit(word_place, words.shape[1], concept)
    concept_given_word = fit(concept_place, concepts.shape[1], word)
    ranking = np.lexsort((-word_given_concept, -concept_given_word.round(5), concept))
    best = ranking[np.unique(concept[ranking], return_index=True)[1]]
    return float(np.sum(word_given_concept[best] * concept_given_word[best]) / count)


def _model_one(links: sparse.csr_array, weights: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Runs EM from a uniform start and returns each pair's probability, conditional on its `given` symbol.

    `links[token, pair]` counts the ways in which a pair could explain a token, and the token occurs `weights` times.
    """
    chances = np.ones(links.shape[1])
    for _ in range(MAX_ITERATIONS):
        counts = chances * (links.T @ (weights / np.maximum(links @ chances, 1e-300)))
        previous, chances = chances, np.maximum(counts / np.bincount(given, counts)[given], 1e-100)
        if np.abs(chances - previous).max() < TOLERANCE:
            break
    return chances
