"""Whether messages give each concept its role, as the tens and the units of a number.

A phrase and a message are each cut into equal segments, one for each role.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.matching import best_matching

Rows = Sequence[Sequence[Hashable]]


def role_order(messages: Rows, phrases: Rows, roles: int) -> list[int]:
    """Finds the order in which a language gives the roles. It may read from the right.

    Args:
        messages, phrases, roles: as in `exact_ordered`.

    Returns:
        For each segment of a message, the role that it is most often about.

    >>> role_order([[7, 3], [3, 7], [3, 3]], ["ab", "ba", "aa"], 2)
    [1, 0]
    """
    return _order(_agreement(messages, phrases, roles)).tolist()


def exact_ordered(messages: Rows, phrases: Rows, roles: int) -> float:
    """Measures how many messages name exactly the right concepts in the right roles.

    Words are translated by concept best matching. One order of the roles holds for all rounds, and within a segment the
    order is free.

    Args:
        messages: one sequence of words per round.
        phrases: one sequence of concepts per round, all of the same length.
        roles: the number of segments, which must divide that length.

    Returns:
        The share of rounds in which every segment is right.

    >>> exact_ordered([[3, 7], [3, 7], [3, 3], [7, 7]], ["ab", "ba", "aa", "bb"], 2)
    0.75
    """
    agreement = _agreement(messages, phrases, roles)
    return float(agreement[:, np.arange(roles), _order(agreement)].all(axis=1).mean())


def _order(agreement: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(agreement.sum(axis=0), maximize=True)[1]


def _agreement(messages: Rows, phrases: Rows, roles: int) -> np.ndarray:
    """Returns `[rounds, segments, roles]`, true where they match. A message of the wrong length matches nothing."""
    said, asked = encode(messages, "messages"), encode(list(map(list, phrases)), "phrases")
    length, glosses = asked.codes.shape[1], np.append(best_matching(said, asked), -1)[said.codes]
    glosses = np.pad(glosses, ((0, 0), (0, length)))[:, :length]
    segments, parts = (np.sort(codes.reshape(len(codes), roles, -1)) for codes in (glosses, asked.codes))
    return (segments[:, :, None] == parts[:, None]).all(axis=-1) & (said.lengths == length)[:, None, None]
