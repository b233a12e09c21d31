"""How much a language says, and three ways in which it departs from one word per concept (Conklin and Smith, 2023)."""

import numpy as np
from scipy.special import xlogy

from ctd_jax.metrics.corpus import ABSENT, Sequences, row_ids
from ctd_jax.metrics.information import count_keys, entropy, varying


def information(message_ids: np.ndarray, phrase_ids: np.ndarray) -> dict[str, float]:
    """Returns, in bits, the entropy of whole messages and their mutual information with whole phrases."""
    of_messages, of_phrases = entropy(message_ids), entropy(phrase_ids)
    shared = min(max(of_messages + of_phrases - entropy(message_ids, phrase_ids), 0.0), of_messages, of_phrases)
    return {"entropy": abs(of_messages) / np.log(2).item(), "mutual_information": abs(shared) / np.log(2).item()}


def variation(messages: Sequences, phrases: Sequences) -> dict[str, float | None]:
    """Measures synonymy, homonymy and freedom of word order.

    Args:
        messages, phrases: the encoded corpus. Having no word at a place counts as one more word.

    Returns:
        The three scores, over the places and attributes that vary. They are None if there are none.
    """
    places, attributes = ([row_ids(column[:, None]) for column in varying(rows)] for rows in (messages, phrases))
    if not places or not attributes:
        return dict.fromkeys(("synonymy", "homonymy", "word_order_freedom"))
    max_entropy = np.log(len(messages.symbols) + (messages.codes == ABSENT).any())
    synonymy, freedom, homonymy = [], [], [np.ones(place.max() + 1) for place in places]
    for values in attributes:
        by_place = []
        for place, lowest in zip(places, homonymy, strict=True):
            cells, counts = count_keys(values * len(lowest) + place)
            value, word = np.divmod(cells, len(lowest))
            by_place.append(_conditional_entropies(value, counts) / max_entropy)
            np.minimum(lowest, _conditional_entropies(word, counts) / np.log(values.max() + 1), out=lowest)
        synonymy.append(np.min(by_place, axis=0).mean())
        freedom.append(np.mean(by_place, axis=1).min())
    return {
        "synonymy": float(np.mean(synonymy)),
        "homonymy": float(np.mean([lowest.mean() for lowest in homonymy])),
        "word_order_freedom": float(np.mean(freedom)),
    }


def _conditional_entropies(given: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Takes the cells of a contingency table, and returns the entropy within each of its rows."""
    shares = counts / np.bincount(given, counts)[given]
    return np.bincount(given, np.abs(xlogy(shares, shares)))
