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
    """Returns `[senders, senders]`: the mean of 1 − the edit distance of two messages over the longer one's length.

    Each language has a message for each of the same rounds. If words are not `ordered`, it is the share of the longer
    message's words that the other has too.

    >>> alikeness([[[0, 1], [2, 3]], [[1, 0], [2, 4]]], ordered=False).tolist()
    [[1.0, 0.75], [0.75, 1.0]]
    """
    listed = [list(own) for own in languages]
    if len(counts := set(map(len, listed))) != 1 or 0 in counts:
        raise UserError(f"The languages have {sorted(counts)} messages; give each sender's for the same rounds.")
    messages, rounds = encode(itertools.chain(*listed), "messages"), len(listed[0])
    texts = np.array(as_texts(messages), object).reshape(len(listed), rounds)
    bags, lengths = messages.bags(), messages.lengths.reshape(texts.shape)
    alike = np.eye(len(listed))
    for one, other in itertools.combinations(range(len(listed)), 2):
        longer = np.maximum(lengths[one], lengths[other])
        if ordered:
            unlike = cpdist(texts[one], texts[other], scorer=Levenshtein.distance)
        else:
            first, second = (bags[own * rounds : (own + 1) * rounds] for own in (one, other))
            unlike = longer - first.minimum(second).sum(axis=1)
        alike[one, other] = alike[other, one] = 1 - np.mean(unlike / longer.clip(1))
    return alike
