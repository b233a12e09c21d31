"""Two usual ways to find units in features: k-means and a sparse autoencoder."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from sklearn.cluster import KMeans

from ctd_jax.functional.vectors import PyTree, unit
from ctd_jax.settings import DiscoverySettings

Strengths = Callable[[np.ndarray], np.ndarray]  # From [objects, components] points to [objects, units] activations.
STEPS, BATCH, RATE = 3000, 256, 1e-2


def k_means(points: np.ndarray, count: int, settings: DiscoverySettings) -> Strengths:
    """Fits `count` centres, the best of ten starts. A unit's activation is minus the distance to its centre."""
    fitted = KMeans(min(count, len(points)), n_init=10, random_state=settings.seed).fit(points)
    return lambda rows: -fitted.transform(rows)


def autoencoder(points: np.ndarray, count: int, settings: DiscoverySettings) -> Strengths:
    """Fits an autoencoder with `count` ReLUs, a decoder of unit vectors and an L1 penalty of `discovery.sparsity`."""
    weights = jax.device_get(_fit(jax.random.key(settings.seed), points.astype(np.float32), settings.sparsity, count))
    return lambda rows: rows @ weights["in"].T + weights["bias"]


@functools.partial(jax.jit, static_argnames="count")
def _fit(key: Array, points: Array, sparsity: float, count: int) -> PyTree:
    optimiser = optax.adam(optax.cosine_decay_schedule(RATE, STEPS))

    def loss(weights: PyTree, rows: Array) -> Array:
        active = jax.nn.relu(rows @ weights["in"].T + weights["bias"])
        errors = active @ unit(weights["out"]) + weights["offset"] - rows
        return (jnp.sum(errors**2) + sparsity * jnp.sum(active)) / len(rows)

    def step(state: PyTree, key: Array) -> tuple[PyTree, None]:
        gradients = jax.grad(loss)(state[0], jax.random.choice(key, points, (BATCH,)))
        updates, moments = optimiser.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    start = unit(jax.random.normal(key, (count, points.shape[1])))
    weights = {"in": start, "out": start, "bias": jnp.zeros(count), "offset": jnp.zeros(points.shape[1])}
    return jax.lax.scan(step, (weights, optimiser.init(weights)), jax.random.split(key, STEPS))[0][0]
