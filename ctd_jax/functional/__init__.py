"""The codebook, the games' losses and the drawing of rounds, as pure functions of arrays.

They need no config, run folder or Flax module, and all but `sampler_of` work under `jit` and `vmap`. The built-in
channels and games call these same functions. Equations and sections are numbered as in the paper "Composition through
Decomposition".
"""

from ctd_jax.functional.codebook import (
    Quantised,
    codebook_loss,
    count_words,
    init_words,
    nearest_words,
    quantise,
    quantise_as,
)
from ctd_jax.functional.losses import labelling_loss, reconstruction_loss, referential_loss
from ctd_jax.functional.pursuit import pursue
from ctd_jax.functional.restarts import average_usage, follow_latents, pull_to_anchors, restart_dead_word
from ctd_jax.functional.rounds import Observations, Rounds, RoundSpec, View, draw_pooled_rounds, draw_private_rounds
from ctd_jax.functional.sampler import RoundSampler, sampler_of
from ctd_jax.functional.vectors import masked_mean, mean_where, straight_through, unit

__all__ = [
    "Observations",
    "Quantised",
    "RoundSampler",
    "RoundSpec",
    "Rounds",
    "View",
    "average_usage",
    "codebook_loss",
    "count_words",
    "draw_pooled_rounds",
    "draw_private_rounds",
    "follow_latents",
    "init_words",
    "labelling_loss",
    "masked_mean",
    "mean_where",
    "nearest_words",
    "pull_to_anchors",
    "pursue",
    "quantise",
    "quantise_as",
    "reconstruction_loss",
    "referential_loss",
    "restart_dead_word",
    "sampler_of",
    "straight_through",
    "unit",
]
