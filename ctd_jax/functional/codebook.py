"""The codebook: a message is the code words nearest to a latent (section 3.2)."""

import functools
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from ctd_jax.functional.vectors import mean_where, narrowed, straight_through, widened


class Quantised(NamedTuple):
    """Latents said in words.

    Attributes:
        ids: `[..., length]` word ids.
        vectors: `[..., length, size]` code words. Each passes its gradient straight to its latent.
        loss: `[...]`, equation 1, in at least single precision. It alone moves the code words.
    """

    ids: Array
    vectors: Array
    loss: Array


def init_words(key: Array, num_words: int, size: int) -> Array:
    """Returns `[num_words, size]` code words, uniform within ±1/`num_words`.

    >>> init_words(jax.random.key(0), 10, 64).shape
    (10, 64)
    """
    return jax.random.uniform(key, (num_words, size), minval=-1 / num_words, maxval=1 / num_words)


@functools.partial(jax.jit, static_argnames="length")  # Fused, the differences of a whole batch are never stored.
def nearest_words(latent: Array, codebook: Array, length: int, live: Array | None = None) -> Array:
    """Returns the ids of the `length` code words closest to `latent`, closest first. Those not `live` come last.

    >>> nearest_words(jnp.array([0.9]), jnp.array([[0.0], [1.0], [5.0]]), 2).tolist()
    [1, 0]
    """
    chex.assert_rank([latent, codebook], [1, 2])
    distances = jnp.sum((widened(codebook) - widened(latent)) ** 2, axis=-1)
    return jax.lax.top_k(-distances if live is None else jnp.where(live, -distances, -jnp.inf), length)[1]


def codebook_loss(
    latent: Array, words: Array, dictionary: Array | float, commitment: Array | float, mask: Array | None = None
) -> Array:
    """Equation 1 with a weight on each term, averaged over dimensions and over the message's words within `mask`.

    A message without any word has a loss of 0.

    >>> codebook_loss(jnp.array([1.0]), jnp.array([[3.0]]), dictionary=1.0, commitment=0.25).item()
    5.0
    """
    chex.assert_rank([latent, words], [1, 2])
    latent, words = widened(latent), widened(words)

    def mean_square(errors: Array) -> Array:
        if mask is None:
            return jnp.mean(errors**2)
        return mean_where(jnp.mean(jnp.where(mask[:, None], errors, 0) ** 2, axis=-1), mask)

    pull_words, pull_latent = mean_square(stop_gradient(latent) - words), mean_square(latent - stop_gradient(words))
    return dictionary * pull_words + commitment * pull_latent


def quantise(
    latents: Array,
    codebook: Array,
    length: int = 1,
    *,
    dictionary: Array | float = 1.0,
    commitment: Array | float = 0.25,
    blend: Array | float = 1.0,
) -> Quantised:
    """Says each of `[..., size]` latents with its `length` nearest code words.

    Distances are L2. For cosine, pass `unit(latents)` and `unit(codebook)`.

    Args:
        latents: what to say.
        codebook: `[num_words, size]`.
        length: words per message, at most `num_words`.
        dictionary: weight of the term that pulls words to latents.
        commitment: weight of the term that pulls latents to words, the paper's β2.
        blend: below 1, the vectors lie only this share of the way from latent to word, and commitment shrinks alike.

    >>> said = quantise(jnp.array([[0.75, 0.0]]), jnp.array([[0.0, 1.0], [1.0, 0.0]]))
    >>> said.ids.tolist(), said.vectors.tolist(), said.loss.tolist()
    ([[1]], [[[1.0, 0.0]]], [0.0390625])
    """
    ids = jnp.vectorize(lambda latent: nearest_words(latent, codebook, length), signature="(d)->(l)")(latents)
    return quantise_as(ids, latents, codebook, dictionary=dictionary, commitment=commitment, blend=blend)


def quantise_as(
    ids: Array,
    latents: Array,
    codebook: Array,
    mask: Array | None = None,
    *,
    dictionary: Array | float = 1.0,
    commitment: Array | float = 0.25,
    blend: Array | float = 1.0,
) -> Quantised:
    """Is `quantise` with `[..., length]` ids that were chosen otherwise. Only words within `mask` count in the loss.

    >>> ids, mask = jnp.array([0, 1]), jnp.array([True, False])
    >>> quantise_as(ids, jnp.array([1.0]), jnp.array([[3.0], [9.0]]), mask).loss.item()
    5.0
    """

    def loss(latent: Array, words: Array, mask: Array | None = None) -> Array:
        return codebook_loss(latent, words, dictionary, commitment * blend, mask)

    for _ in ids.shape[:-1]:
        loss = jax.vmap(loss)
    words = widened(codebook)[ids]  # So a word's gradient is also summed in single precision.
    vectors = narrowed(straight_through(latents[..., None, :], words, blend), latents, codebook)
    return Quantised(ids, vectors, loss(latents, words, mask))


def count_words(ids: Array, num_words: int, mask: Array | None = None) -> Array:
    """Returns how often each of `[..., length]` messages says each word within `mask`, as `[..., num_words]`.

    >>> count_words(jnp.array([[2, 0, 2]]), 3).tolist()
    [[1.0, 0.0, 2.0]]
    """
    return jax.nn.one_hot(ids, num_words).sum(axis=-2, where=None if mask is None else mask[..., None])
