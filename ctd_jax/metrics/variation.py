"""How much a language says, and three ways in which it departs from one word per concept (Conklin and Smith, 2023)."""

import numpy as np
from scipy.special import xlogy

from ctd_jax.metrics.corpus import ABSENT, Sequences, row_ids
from ctd_jax.metrics.information import entropy, tally, varying


def information(message_ids: np.ndarray, phrase_ids: np.ndarray) -> dict[str, float]:
    """Returns, in bits, the entropy of whole messages and their mutual information with whole phrases."""
    own, asked = entropy(message_ids), entropy(phrase_ids)
    shared = min(max(own + asked - entropy(message_ids, phrase_ids), 0.0), own, asked)
    return {"entropy": abs(own) / np.log(2).item(), "mutual_information": abs(shared) / np.log(2).item()}


def variation(messages: Sequences, phrases: Sequences) -> dict[str, float | None]:
    """Places and attributes that never vary are left out. Having no word at a place counts as one more word."""
    places, attributes = ([row_ids(own[:, None]) for own in varying(rows)] for rows in (messages, phrases))
    if not places or not attributes:
        return dict.fromkeys(("synonymy", "homonymy", "word_order_freedom"))
    most = np.log(len(messages.symbols) + (messages.codes == ABSENT).any())
    synonymy, freedom, homonymy = [], [], [np.ones(place.max() + 1) for place in places]
    for values in attributes:
        by_place = []
        for place, least in zip(places, homonymy, strict=True):
            cells, counts = tally(values * len(least) + place)
            value, word = np.divmod(cells, len(least))
            by_place.append(_conditional_entropies(value, counts) / most)
            np.minimum(least, _conditional_entropies(word, counts) / np.log(values.max() + 1), out=least)
        synonymy.append(np.min(by_place, axis=0).mean())
        freedom.append(np.mean(by_place, axis=1).min())
    return {
        "synonymy": float(np.mean(synonymy)),
        "homonymy": float(np.mean([least.mean() for least in homonymy])),
        "word_order_freedom": float(np.mean(freedom)),
    }


def _conditional_entropies(given: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Takes the cells of a contingency table, and returns the entropy within each of its rows."""
    shares = counts / np.bincount(given, counts)[given]
    return np.bincount(given, np.abs(xlogy(shares, shares)))
