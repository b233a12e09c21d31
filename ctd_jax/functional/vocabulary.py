"""A vocabulary that finds its own size without labels, as words split, merge and retire.

Shapes stay fixed, and a mask marks the live words: those in use. Each function adds or removes at most one word. This
method is not in the paper.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.distances import cosines
from ctd_jax.functional.vectors import narrowed, widened


class Vocabulary(NamedTuple):
    words: Array  # [cap, latent]
    usage: Array  # [cap], each word's share of the words sent.
    live: Array  # [cap]


def retire(vocabulary: Vocabulary, threshold: Array | float) -> Vocabulary:
    """Removes the least used word if it is rare, unless it is the last.

    Args:
        vocabulary: the words, their usage and which are live.
        threshold: a word is rare if its usage is below `threshold` over the number of live words.

    Returns:
        The new vocabulary.
    """
    words, usage, live = vocabulary
    rare = widened(usage) * live.sum() < threshold
    idle = _one_hot_mask(jnp.where(live, usage, jnp.inf).argmin(), live) & rare & (live.sum() > 1)
    return Vocabulary(words, usage, live & ~idle)


def merge(vocabulary: Vocabulary, cosine: Array | float) -> Vocabulary:
    """Replaces the two most similar words by their mean, weighted by usage.

    Args:
        vocabulary: the words, their usage and which are live.
        cosine: the similarity above which two words merge.

    Returns:
        The new vocabulary.
    """
    words, usage, live = vocabulary
    similarities = jnp.where(jnp.triu(live[:, None] & live, 1), cosines(words, words), -jnp.inf)
    first, second = jnp.divmod(similarities.argmax(), len(words))
    kept, dropped = (_one_hot_mask(word, live) & (similarities.max() > cosine) for word in (first, second))
    total = usage[first] + usage[second]
    share = usage[second] / jnp.maximum(widened(total), 1e-12)
    joined = narrowed(words[first] + (widened(words[second]) - words[first]) * share, words)
    return Vocabulary(jnp.where(kept[:, None], joined, words), jnp.where(kept, total, usage), live & ~dropped)


def split(vocabulary: Vocabulary, latents: Array, cosine: Array | float) -> Vocabulary:
    """Adds a word at the latent that is least similar to any live word, if there is room.

    Args:
        vocabulary: the words, their usage and which are live.
        latents: `[batch, size]`.
        cosine: the similarity below which a latent gets a new word.

    Returns:
        The new vocabulary.
    """
    words, usage, live = vocabulary
    similarities = jnp.where(live, cosines(latents, words), -jnp.inf).max(axis=1)
    added = _one_hot_mask(live.argmin(), live) & ~live & (similarities.min() < cosine)
    words = jnp.where(added[:, None], latents[similarities.argmin()], words)
    return Vocabulary(words, narrowed(jnp.where(added, 1 / (live.sum() + 1), usage), usage), live | added)


def _one_hot_mask(word: Array, live: Array) -> Array:
    return jnp.arange(len(live)) == word
