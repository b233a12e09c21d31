"""How alike several senders' languages are."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from ctd_jax.errors import UserError
from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.topography import as_texts


def alikeness(languages: Sequence[Iterable[object]], ordered: bool = True) -> np.ndarray:
    """Measures how similar the messages of each pair of senders are.

    Args:
        languages: for each sender, its message in each of the same rounds.
        ordered: if true, two messages score 1 minus their edit distance over the longer one's length. If false, they
            score the share of the longer one's words that the other has too.

    Returns:
        `[senders, senders]` mean similarities, from 0 to 1.

    >>> alikeness([[[0, 1], [2, 3]], [[1, 0], [2, 4]]], ordered=False).tolist()
    [[1.0, 0.75], [0.75, 1.0]]
    """
    listed = [list(language) for language in languages]
    if len(counts := set(map(len, listed))) != 1 or 0 in counts:
        raise UserError(f"The languages have {sorted(counts)} messages; give each sender's for the same rounds.")
    messages, rounds = encode(itertools.chain(*listed), "messages"), len(listed[0])
    texts = np.array(as_texts(messages), object).reshape(len(listed), rounds)
    bags, lengths = messages.bags(), messages.lengths.reshape(texts.shape)
    similarities = np.eye(len(listed))
    for i, j in itertools.combinations(range(len(listed)), 2):
        longer = np.maximum(lengths[i], lengths[j])
        if ordered:
            distances = cpdist(texts[i], texts[j], scorer=Levenshtein.distance)
        else:
            first, second = (bags[sender * rounds : (sender + 1) * rounds] for sender in (i, j))
            distances = longer - first.minimum(second).sum(axis=1)
        similarities[i, j] = similarities[j, i] = 1 - np.mean(distances / longer.clip(1))
    return similarities
