"""Ours, not the paper's: in training the sender also plays the receiver's part, with its own message and pool.

A mean over many targets hides a mistake about any one of them. This makes the sender answer for each.
"""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from ctd_jax.agents.encoders import similarities
from ctd_jax.functional import referential_loss
from ctd_jax.functional.rounds import View
from ctd_jax.settings import AgentSettings


def self_check(settings: AgentSettings, meanings: Array, weights: Array, encodings: Array, view: View) -> Array:
    """Returns for each round equation 2 over the sender's own `encodings`, times `agents.self_check`."""
    scores = similarities(meanings, encodings, replace(settings, encoded=True), True)
    return settings.self_check * jnp.sum(weights * referential_loss(scores, view.targets, view.distractors), axis=0)
