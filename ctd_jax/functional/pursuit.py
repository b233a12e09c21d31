"""Matching pursuit: words chosen one at a time, against what is still unexplained. This is ours, not the paper's.

A centred latent is close to a sum of atoms, one for each concept. An atom is a word's direction times its strength.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.distances import nearness
from ctd_jax.functional.vectors import narrowed, widened


def pursue(latent: Array, atoms: Array, live: Array, length: int, repeats: bool) -> tuple[Array, Array]:
    """Returns `length` word ids, each the one whose atom leaves the least of `latent` unexplained.

    Also returns for each word the share of its atom that was there to explain: near 1 for a concept, and 0 for noise.

    >>> pursue(jnp.array([2.0, 0.75]), jnp.eye(2), jnp.ones(2, bool), 3, repeats=True)[0].tolist()
    [0, 0, 1]
    """
    chex.assert_rank([latent, atoms, live], [1, 2, 1])
    latent, atoms = widened(latent), widened(atoms)
    squares = jnp.maximum(jnp.sum(atoms**2, axis=-1), 1e-12)

    def add_word(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        rest, allowed = carry
        word = jnp.where(allowed, nearness(rest, atoms, live), -jnp.inf).argmax()
        allowed = allowed if repeats else allowed & (jnp.arange(len(atoms)) != word)
        return (rest - atoms[word], allowed), (word, jnp.sum(atoms[word] * rest) / squares[word])

    return jax.lax.scan(add_word, (latent.astype(jnp.result_type(latent, atoms)), live), length=length)[1]


def worth_saying(presences: Array, threshold: float) -> Array:
    """Marks the first word, and those that follow until one is less present than `threshold`."""
    chex.assert_rank(presences, 1)
    return jnp.cumsum(presences.at[0].set(jnp.inf) < threshold) == 0


def follow_strengths(strengths: Array, directions: Array, latents: Array, counts: Array, rates: Array) -> Array:
    """Moves each word's strength towards the one that best explains the latents for which it was said.

    `counts` is `[latents, words]`, and `rates` gives each word's step for each time that it was said. A message's
    words share one step, or together they would overshoot.
    """
    directions, counts = widened(directions), widened(counts)
    lengths = jnp.maximum(counts.sum(axis=1, keepdims=True), 1)
    rests = (latents - counts @ (strengths[:, None] * directions)) / lengths
    return narrowed(strengths + rates * jnp.sum(counts.T @ rests * directions, axis=-1), strengths)
