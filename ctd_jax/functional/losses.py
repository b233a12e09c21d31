"""The games' task losses. Each takes `[..., candidates]` scores with masks, and returns one value per round.

A loss is in at least single precision. A candidate that no mask marks has no part in it, whatever its score.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import mean_where, widened

NO_SCORE = -1e30  # With -inf, a round without distractors would have no gradient but NaN.


def referential_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Equation 2 for each target against the round's distractors, averaged over its targets.

    >>> targets = jnp.array([True, False])
    >>> round(referential_loss(jnp.zeros(2), targets, ~targets).item(), 3)  # log 2
    0.693
    """
    scores = widened(scores)
    rivals = jax.nn.logsumexp(jnp.where(distractors, scores, NO_SCORE), axis=-1, keepdims=True)
    return mean_where(jax.nn.softplus(rivals - jnp.where(targets, scores, 0)), targets)


def labelling_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Equation 4, with targets and distractors weighing half each however many a pool holds.

    >>> targets = jnp.array([True, False, False])
    >>> round(labelling_loss(jnp.array([0.0, -99.0, -99.0]), targets, ~targets).item(), 3)  # Half of log 2
    0.347
    """
    scores = jnp.where(jnp.logical_or(targets, distractors), widened(scores), 0)
    return (mean_where(jax.nn.softplus(-scores), targets) + mean_where(jax.nn.softplus(scores), distractors)) / 2


def reconstruction_loss(scores: Array, targets: Array) -> Array:
    """Equation 3, where a candidate's score is minus its squared distance from the reconstruction.

    >>> reconstruction_loss(jnp.array([-4.0, -9.0]), jnp.array([True, False])).item()
    4.0
    """
    return mean_where(-scores, targets)
