"""A vocabulary that sizes itself: words split, merge and retire, without labels. This is ours, not the paper's.

Shapes stay fixed, with a mask of the live words. Each function changes at most one word.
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
    """Retires the least used word if it has under `threshold` of an even share, unless it is the last."""
    words, usage, live = vocabulary
    rare = widened(usage) * live.sum() < threshold
    idle = _only(jnp.where(live, usage, jnp.inf).argmin(), live) & rare & (live.sum() > 1)
    return Vocabulary(words, usage, live & ~idle)


def merge(vocabulary: Vocabulary, cosine: Array | float) -> Vocabulary:
    """Joins the two most alike words at their mean by usage, if their cosine is above `cosine`."""
    words, usage, live = vocabulary
    alike = jnp.where(jnp.triu(live[:, None] & live, 1), cosines(words, words), -jnp.inf)
    first, second = jnp.divmod(alike.argmax(), len(words))
    kept, dropped = (_only(word, live) & (alike.max() > cosine) for word in (first, second))
    total = usage[first] + usage[second]
    share = usage[second] / jnp.maximum(widened(total), 1e-12)
    joined = narrowed(words[first] + (widened(words[second]) - words[first]) * share, words)
    return Vocabulary(jnp.where(kept[:, None], joined, words), jnp.where(kept, total, usage), live & ~dropped)


def split(vocabulary: Vocabulary, latents: Array, cosine: Array | float) -> Vocabulary:
    """Wakes a word at the latent least like any live word, if that cosine is below `cosine` and there is room."""
    words, usage, live = vocabulary
    fits = jnp.where(live, cosines(latents, words), -jnp.inf).max(axis=1)
    born = _only(live.argmin(), live) & ~live & (fits.min() < cosine)
    words = jnp.where(born[:, None], latents[fits.argmin()], words)
    return Vocabulary(words, narrowed(jnp.where(born, 1 / (live.sum() + 1), usage), usage), live | born)


def _only(word: Array, live: Array) -> Array:
    return jnp.arange(len(live)) == word
