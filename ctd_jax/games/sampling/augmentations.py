"""Lets scored rounds share their pictures, so that an agent encodes each one once."""

import numpy as np

from ctd_jax.functional.rounds import Observations
from ctd_jax.metrics.corpus import distinct_rows, row_ids

SPAN = 1000  # Each stretch of so many rounds has a pool of its own, so more rounds still see more pictures.


def reusing(seen: Observations, reuse: int) -> Observations:
    """Returns `[rounds, n]` observations in which a look of an object comes up to `reuse` times, but once in a round.

    The objects stay as they are. An object's first observations keep their looks, and the later ones take those in turn.
    """
    if reuse == 1 or not seen.styles.size:
        return seen
    rounds = np.arange(len(seen.objects)).repeat(seen.objects.shape[1])
    groups = row_ids(np.column_stack([rounds // SPAN, seen.objects.ravel(), seen.piles.ravel()]))
    sizes, within_round = np.bincount(groups), row_ids(np.column_stack([groups, rounds]))
    looks = -(-sizes // reuse)
    np.maximum.at(looks, groups, np.bincount(within_round)[within_round])
    order = np.argsort(groups, kind="stable")
    starts, source = (sizes.cumsum() - sizes).repeat(sizes), np.empty_like(order)
    source[order] = order[starts + (np.arange(len(order)) - starts) % looks.repeat(sizes)]
    return seen._replace(styles=seen.styles.reshape(len(order), -1)[source].reshape(seen.styles.shape))


def distinct(seen: Observations) -> tuple[Observations, np.ndarray]:
    """Returns the distinct ones among `[rounds, n]` observations, and the index of each observation into them."""
    flat = Observations(*(np.asarray(part).reshape(seen.objects.size, *part.shape[2:]) for part in seen))
    bits = np.asarray(flat.styles, np.float32).view(np.uint32)
    rows, index = distinct_rows(np.column_stack([flat.objects, flat.piles, bits]).astype(np.int64))
    return Observations(*(part[rows] for part in flat)), index.astype(np.int32).reshape(seen.objects.shape)
