"""Matching pursuit: each word of a message explains what the earlier words left of a latent.

A centred latent is close to a sum of atoms, one for each concept. An atom is a word's direction times its strength.
This method is not in the paper.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.distances import nearness
from ctd_jax.functional.vectors import narrowed, widened


def pursue(latent: Array, atoms: Array, live: Array, length: int, repeats: bool) -> tuple[Array, Array]:
    """Chooses words one at a time. Each is the word whose atom leaves the smallest residual of `latent`.

    Args:
        latent: `[size]`, centred.
        atoms: `[num_words, size]`.
        live: `[num_words]`, true for the words in use.
        length: how many words to choose.
        repeats: whether a word may be chosen again.

    Returns:
        `[length]` word ids and `[length]` presences. A presence is the share of the word's atom that the residual held:
        near 1 for a concept, and near 0 for noise.

    >>> pursue(jnp.array([2.0, 0.75]), jnp.eye(2), jnp.ones(2, bool), 3, repeats=True)[0].tolist()
    [0, 0, 1]
    """
    chex.assert_rank([latent, atoms, live], [1, 2, 1])
    latent, atoms = widened(latent), widened(atoms)
    squared_norms = jnp.maximum(jnp.sum(atoms**2, axis=-1), 1e-12)

    def add_word(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        residual, allowed = carry
        word = jnp.where(allowed, nearness(residual, atoms, live), -jnp.inf).argmax()
        allowed = allowed if repeats else allowed & (jnp.arange(len(atoms)) != word)
        return (residual - atoms[word], allowed), (word, jnp.sum(atoms[word] * residual) / squared_norms[word])

    return jax.lax.scan(add_word, (latent.astype(jnp.result_type(latent, atoms)), live), length=length)[1]


def worth_saying(presences: Array, threshold: float) -> Array:
    """Masks a message's `[length]` words: it ends before the first presence below `threshold`, but keeps one word."""
    chex.assert_rank(presences, 1)
    return jnp.cumsum(presences.at[0].set(jnp.inf) < threshold) == 0


def follow_strengths(strengths: Array, directions: Array, latents: Array, counts: Array, rates: Array) -> Array:
    """Moves each word's strength towards the value that best explains the latents for which it was sent.

    The words of a message share one step between them, or together they would overshoot.

    Args:
        strengths: `[words]`, the lengths of the atoms.
        directions: `[words, size]` unit vectors.
        latents: `[latents, size]`.
        counts: `[latents, words]`, how often each latent's message has each word.
        rates: `[words]`, the step size for each use of a word.

    Returns:
        `[words]` new strengths.
    """
    directions, counts = widened(directions), widened(counts)
    lengths = jnp.maximum(counts.sum(axis=1, keepdims=True), 1)
    residuals = (latents - counts @ (strengths[:, None] * directions)) / lengths
    return narrowed(strengths + rates * jnp.sum(counts.T @ residuals * directions, axis=-1), strengths)
