"""Whether a sender has learned the order of the values."""

import functools

import jax
import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from ctd_jax.functional.vectors import PyTree
from ctd_jax.training.selection import Selected
from ctd_jax.zoo.rule_raven.agents import Perception
from ctd_jax.zoo.rule_raven.settings import RavenSettings


def value_order(features: np.ndarray) -> float | None:
    """Returns the rank correlation of the distances between rows with those between their numbers, if both vary."""
    distances = pdist(features), pdist(np.arange(len(features))[:, None])
    if not all(np.isfinite(rows).all() and len(np.unique(rows)) > 1 for rows in distances):
        return None
    return float(spearmanr(*distances).statistic)


def senders_orders(settings: RavenSettings, selected: Selected) -> list[float | None]:
    """Measures each seed's f, without the value 0, which no panel has."""
    features = _features(settings, selected.pair().sender.params["f"])
    return [
        None if lost else value_order(rows[1:])
        for rows, lost in zip(np.asarray(features), selected.diverged, strict=True)
    ]


@functools.partial(jax.jit, static_argnums=0)
def _features(settings: RavenSettings, params: PyTree) -> PyTree:
    with jax.default_matmul_precision("highest"):  # As in scoring: a GPU's default would reorder near distances.
        return jax.vmap(Perception(settings).apply)({"params": params})
