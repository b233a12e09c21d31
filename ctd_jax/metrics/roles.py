"""Whether messages give each concept its role. A phrase and a message are each cut into one equal stretch per role."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ctd_jax.metrics.corpus import encode
from ctd_jax.metrics.matching import best_matching

Rows = Sequence[Sequence[Hashable]]


def role_order(messages: Rows, phrases: Rows, roles: int) -> list[int]:
    """Returns the role that each stretch of a message is most often about. A language may read from the right.

    >>> role_order([[7, 3], [3, 7], [3, 3]], ["ab", "ba", "aa"], 2)
    [1, 0]
    """
    return _order(_agreement(messages, phrases, roles)).tolist()


def exact_ordered(messages: Rows, phrases: Rows, roles: int) -> float:
    """Returns the share of messages in which each stretch, read through CBM's matching, is just its role's concepts.

    One order of the roles holds for all rounds. Within a stretch the order is free.

    >>> exact_ordered([[3, 7], [3, 7], [3, 3], [7, 7]], ["ab", "ba", "aa", "bb"], 2)
    0.75
    """
    agreement = _agreement(messages, phrases, roles)
    return float(agreement[:, np.arange(roles), _order(agreement)].all(axis=1).mean())


def _order(agreement: np.ndarray) -> np.ndarray:
    return linear_sum_assignment(agreement.sum(axis=0), maximize=True)[1]


def _agreement(messages: Rows, phrases: Rows, roles: int) -> np.ndarray:
    """Returns `[rounds, stretches, roles]`. Phrases have one length, and a message of another agrees with nothing."""
    said, asked = encode(messages, "messages"), encode(list(map(list, phrases)), "phrases")
    length, glosses = asked.codes.shape[1], np.append(best_matching(said, asked), -1)[said.codes]
    glosses = np.pad(glosses, ((0, 0), (0, length)))[:, :length]
    stretches, parts = (np.sort(own.reshape(len(own), roles, -1)) for own in (glosses, asked.codes))
    return (stretches[:, :, None] == parts[:, None]).all(axis=-1) & (said.lengths == length)[:, None, None]
