"""The games' task losses. Each takes a receiver's scores for the candidates, and returns one value per round.

A loss is in at least single precision. A candidate that is neither a target nor a distractor is ignored, whatever its
score.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.vectors import mean_where, widened

NO_SCORE = -1e30  # Stands for -inf, which would give a round without distractors a NaN gradient.


def referential_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Computes the cross-entropy of each target against the round's distractors (equation 2).

    Args:
        scores: `[..., candidates]` logits.
        targets: `[..., candidates]`, true for a target.
        distractors: `[..., candidates]`, true for a distractor.

    Returns:
        `[...]`, the mean over each round's targets.

    >>> targets = jnp.array([True, False])
    >>> round(referential_loss(jnp.zeros(2), targets, ~targets).item(), 3)  # log 2
    0.693
    """
    scores = widened(scores)
    distractor_score = jax.nn.logsumexp(jnp.where(distractors, scores, NO_SCORE), axis=-1, keepdims=True)
    return mean_where(_softplus(distractor_score - jnp.where(targets, scores, 0)), targets)


def labelling_loss(scores: Array, targets: Array, distractors: Array) -> Array:
    """Computes the binary cross-entropy of calling each candidate a target or not (equation 4).

    Args:
        scores: `[..., candidates]` logits.
        targets: `[..., candidates]`, true for a target.
        distractors: `[..., candidates]`, true for a distractor.

    Returns:
        `[...]`. Targets and distractors each make up half of it, however many there are.

    >>> targets = jnp.array([True, False, False])
    >>> round(labelling_loss(jnp.array([0.0, -99.0, -99.0]), targets, ~targets).item(), 3)  # Half of log 2
    0.347
    """
    scores = jnp.where(jnp.logical_or(targets, distractors), widened(scores), 0)
    return (mean_where(_softplus(-scores), targets) + mean_where(_softplus(scores), distractors)) / 2


def reconstruction_loss(scores: Array, targets: Array) -> Array:
    """Computes the squared error of reconstructing the targets (equation 3).

    Args:
        scores: `[..., candidates]`, minus each candidate's squared distance from the reconstruction.
        targets: `[..., candidates]`, true for a target.

    Returns:
        `[...]`, the mean over each round's targets.

    >>> reconstruction_loss(jnp.array([-4.0, -9.0]), jnp.array([True, False])).item()
    4.0
    """
    return mean_where(-scores, targets)


@jax.custom_jvp
def _softplus(logits: Array) -> Array:
    """Is `jax.nn.softplus` without `log1p`, which XLA computes one number at a time on a CPU."""
    small = jnp.exp(-jnp.abs(logits))
    series = small * (1 - small * (1 / 2 - small * (1 / 3 - small * (1 / 4 - small / 5))))
    return jnp.maximum(logits, 0) + jnp.where(small < 0.06, series, jnp.log(1 + small))


_softplus.defjvps(lambda tangent, _, logits: tangent * jax.nn.sigmoid(logits))
