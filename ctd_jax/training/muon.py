"""Muon (Jordan et al., 2024): a layer's weights move equally far in every direction that their momentum has.

It gives the updates of `optax.contrib.muon`, but keeps Adam's state. So one kernel serves both optimisers.
"""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ctd_jax.functional.vectors import PyTree

MOMENTUM = 0.9  # Adam's first moment has the same.
STEP_SIZE = 0.3  # The root mean square of an update, which is about Adam's.
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 4


def muon() -> optax.GradientTransformation:
    """Scales gradients by Muon for the layers' weights, and by Adam for the rest, such as biases and code words."""
    adam = optax.scale_by_adam(MOMENTUM)

    def update(gradients: PyTree, state: PyTree, params: PyTree = None) -> tuple[PyTree, PyTree]:
        updates, state = adam.update(gradients, state)

        def chosen(path: tuple, by_adam: Array, mean: Array, gradient: Array) -> Array:
            if not is_matrix(path, gradient):
                return by_adam
            ahead = MOMENTUM * mean / (1 - MOMENTUM ** (state.count + 1))  # Nesterov's look ahead, without its bias.
            ahead += (1 - MOMENTUM) * gradient / (1 - MOMENTUM**state.count)
            matrix = orthogonalised(ahead.reshape(-1, ahead.shape[-1]))
            return (STEP_SIZE * max(matrix.shape) ** 0.5 * matrix).reshape(gradient.shape).astype(gradient.dtype)

        return jax.tree.map_with_path(chosen, updates, state.mu, gradients), state

    return optax.GradientTransformation(adam.init, update)


def is_matrix(path: tuple, parameter: Array) -> bool:
    """Tells whether a parameter holds the weights of a dense or convolutional layer, which Flax names `kernel`."""
    return parameter.ndim >= 2 and getattr(path[-1], "key", None) == "kernel"


def orthogonalised(matrix: Array) -> Array:
    """Brings a matrix's singular values near to 1, and keeps its singular vectors."""
    if len(matrix) < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix /= jnp.linalg.norm(matrix) + 1e-8
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        gram = matrix.T @ matrix
        matrix = linear * matrix + matrix @ (cubic * gram + quintic * gram @ gram)
    return matrix
