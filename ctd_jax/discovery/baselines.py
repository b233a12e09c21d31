"""Two usual ways to find units in features. Each returns what gives points a strength for each of `count` units."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from sklearn.cluster import KMeans

from ctd_jax.functional.vectors import PyTree, unit
from ctd_jax.settings import DiscoverySettings

Strengths = Callable[[np.ndarray], np.ndarray]
STEPS, BATCH, RATE = 3000, 256, 1e-2


def k_means(points: np.ndarray, count: int, settings: DiscoverySettings) -> Strengths:
    """The nearer a centre, the stronger. It keeps the best of ten starts."""
    fitted = KMeans(min(count, len(points)), n_init=10, random_state=settings.seed).fit(points)
    return lambda rows: -fitted.transform(rows)


def autoencoder(points: np.ndarray, count: int, settings: DiscoverySettings) -> Strengths:
    """One layer of ReLUs rebuilds the points through unit vectors, with an L1 penalty of `discovery.sparsity`."""
    optimiser = optax.adam(optax.cosine_decay_schedule(RATE, STEPS))

    def loss(weights: PyTree, rows: Array) -> Array:
        active = jax.nn.relu(rows @ weights["in"].T + weights["bias"])
        errors = active @ unit(weights["out"]) + weights["offset"] - rows
        return (jnp.sum(errors**2) + settings.sparsity * jnp.sum(active)) / len(rows)

    @jax.jit
    def fit(key: Array, rows: Array) -> PyTree:
        def step(state: PyTree, key: Array) -> tuple[PyTree, None]:
            gradients = jax.grad(loss)(state[0], jax.random.choice(key, rows, (BATCH,)))
            updates, moments = optimiser.update(gradients, state[1])
            return (optax.apply_updates(state[0], updates), moments), None

        start = unit(jax.random.normal(key, (count, rows.shape[1])))
        weights = {"in": start, "out": start, "bias": jnp.zeros(count), "offset": jnp.zeros(rows.shape[1])}
        return jax.lax.scan(step, (weights, optimiser.init(weights)), jax.random.split(key, STEPS))[0][0]

    weights = jax.device_get(fit(jax.random.key(settings.seed), points.astype(np.float32)))
    return lambda rows: rows @ weights["in"].T + weights["bias"]
