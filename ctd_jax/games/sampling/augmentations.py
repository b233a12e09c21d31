"""Lets scored rounds share their augmented pictures, so that an agent encodes each one once."""

import numpy as np

from ctd_jax.functional.rounds import Observations
from ctd_jax.metrics.corpus import distinct_rows, row_ids

SPAN = 1000  # Pictures are shared only within blocks of this many rounds, so more rounds still see more pictures.


def reusing(observations: Observations, reuse: int) -> Observations:
    """Gives later observations of an object the styles of its first ones, in turn.

    Args:
        observations: `[rounds, n]` observations.
        reuse: how often one style of an object may occur. It never occurs twice in a round.

    Returns:
        Observations of the same objects, with fewer distinct styles.
    """
    if reuse == 1 or not observations.styles.size:
        return observations
    rounds = np.arange(len(observations.objects)).repeat(observations.objects.shape[1])
    groups = row_ids(np.column_stack([rounds // SPAN, observations.objects.ravel(), observations.piles.ravel()]))
    sizes, within_round = np.bincount(groups), row_ids(np.column_stack([groups, rounds]))
    distinct_styles = -(-sizes // reuse)
    np.maximum.at(distinct_styles, groups, np.bincount(within_round)[within_round])
    order = np.argsort(groups, kind="stable")
    starts, source = (sizes.cumsum() - sizes).repeat(sizes), np.empty_like(order)
    source[order] = order[starts + (np.arange(len(order)) - starts) % distinct_styles.repeat(sizes)]
    return observations._replace(
        styles=observations.styles.reshape(len(order), -1)[source].reshape(observations.styles.shape)
    )


def distinct(observations: Observations) -> tuple[Observations, np.ndarray]:
    """Returns the distinct ones among `[rounds, n]` observations, and the index of each observation into them."""
    flat = Observations(
        *(np.asarray(part).reshape(observations.objects.size, *part.shape[2:]) for part in observations)
    )
    bits = np.asarray(flat.styles, np.float32).view(np.uint32)
    rows, index = distinct_rows(np.column_stack([flat.objects, flat.piles, bits]).astype(np.int64))
    return Observations(*(part[rows] for part in flat)), index.astype(np.int32).reshape(observations.objects.shape)
