"""Concept best matching (Carmeli et al., 2024): a one-to-one lexicon, and how well messages keep to it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ctd_jax.metrics.corpus import ABSENT, Sequences, cooccurrences


def best_matching(messages: Sequences, phrases: Sequences) -> np.ndarray:
    """Returns each word's concept under the matching of greatest co-occurrence, or `ABSENT`."""
    weights = cooccurrences(messages, phrases)
    words, concepts = linear_sum_assignment(weights, maximize=True)
    matching = np.full(len(messages.symbols), ABSENT)
    matching[words] = np.where(weights[words, concepts] > 0, concepts, ABSENT)
    return matching


def matching_scores(messages: Sequences, phrases: Sequences) -> dict[str, float]:
    """Scores how well messages keep to the best one-to-one lexicon.

    Args:
        messages, phrases: the encoded corpus.

    Returns:
        `cbm`, its three error rates, and `exact`: the share of rounds that `exact_rounds` marks.
    """
    matching = best_matching(messages, phrases)
    spoken, present = messages.codes != ABSENT, phrases.codes != ABSENT
    glosses = np.append(matching, ABSENT)[messages.codes]
    matched = glosses != ABSENT
    correct = matched & (glosses[:, :, None] == phrases.codes[:, None, :]).any(axis=2)
    total = np.maximum(messages.lengths, phrases.lengths).sum()
    return {
        "cbm": float(correct.sum() / total),
        "cbm_ambiguous": float((matched & ~correct).sum() / total),
        "cbm_paraphrase": float((spoken & ~matched).sum() / total),
        "cbm_unmatched": float((present & ~np.isin(phrases.codes, matching)).sum() / present.sum()),
        "exact": float(exact_rounds(messages, phrases, matching).mean()),
    }


def exact_rounds(messages: Sequences, phrases: Sequences, matching: np.ndarray) -> np.ndarray:
    """Marks the rounds whose words, translated by `matching`, are exactly the phrase's concepts in any order."""
    glosses = np.append(matching, ABSENT)[messages.codes]
    width = min(glosses.shape[1], phrases.codes.shape[1])
    same_bag = (np.sort(glosses)[:, -width:] == np.sort(phrases.codes)[:, -width:]).all(axis=1)
    return same_bag & (messages.lengths == phrases.lengths) & ((glosses != ABSENT).sum(axis=1) == messages.lengths)
