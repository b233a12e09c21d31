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
    """The result of replacing latents by code words.

    Attributes:
        ids: `[..., length]` word ids.
        vectors: `[..., length, size]` code words. Each passes its gradient straight through to its latent.
        loss: `[...]`, equation 1, in at least single precision. The code words get a gradient only from this.
    """

    ids: Array
    vectors: Array
    loss: Array


def init_words(key: Array, num_words: int, size: int) -> Array:
    """Initialises a codebook, uniformly within ±1/`num_words`.

    Args:
        key: a JAX random key.
        num_words: the size of the vocabulary.
        size: the dimension of a code word.

    Returns:
        `[num_words, size]` code words.

    >>> init_words(jax.random.key(0), 10, 64).shape
    (10, 64)
    """
    return jax.random.uniform(key, (num_words, size), minval=-1 / num_words, maxval=1 / num_words)


# Under jit, XLA fuses the sum and never stores the differences of a whole batch.
@functools.partial(jax.jit, static_argnames="length")
def nearest_words(latent: Array, codebook: Array, length: int, live: Array | None = None) -> Array:
    """Finds the code words that are closest to one latent, by L2 distance.

    Args:
        latent: `[size]`.
        codebook: `[num_words, size]`.
        length: how many words to return.
        live: `[num_words]`, true for the words in use. The others are ranked last.

    Returns:
        `[length]` word ids, closest first.

    >>> nearest_words(jnp.array([0.9]), jnp.array([[0.0], [1.0], [5.0]]), 2).tolist()
    [1, 0]
    """
    chex.assert_rank([latent, codebook], [1, 2])
    distances = jnp.sum((widened(codebook) - widened(latent)) ** 2, axis=-1)
    return jax.lax.top_k(-distances if live is None else jnp.where(live, -distances, -jnp.inf), length)[1]


def codebook_loss(
    latent: Array, words: Array, dictionary: Array | float, commitment: Array | float, mask: Array | None = None
) -> Array:
    """Computes the vector-quantisation loss of one message (equation 1).

    Args:
        latent: `[size]`.
        words: `[length, size]`, the code words that were chosen for it.
        dictionary: weight of the term that pulls the words to the latent.
        commitment: weight of the term that pulls the latent to the words.
        mask: `[length]`, true for the words that count. By default all do.

    Returns:
        A scalar, averaged over dimensions and words. It is 0 for a message without any word.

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
    """Replaces each latent by its `length` nearest code words, with a straight-through gradient.

    Distances are L2. For cosine, pass `unit(latents)` and `unit(codebook)`.

    Args:
        latents: `[..., size]`.
        codebook: `[num_words, size]`.
        length: words per message, at most `num_words`.
        dictionary: weight of the term that pulls words to latents.
        commitment: weight of the term that pulls latents to words, the paper's β2.
        blend: how far the returned vectors lie from the latent (0) towards the word (1). It also scales `commitment`.

    Returns:
        The words' ids, their vectors and the codebook's loss.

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
    """Does what `quantise` does, for words that the caller has chosen.

    Args:
        ids: `[..., length]` word ids.
        latents: `[..., size]`.
        codebook: `[num_words, size]`.
        mask: `[..., length]`, true for the words that count in the loss. By default all do.
        dictionary, commitment, blend: as in `quantise`.

    Returns:
        The same ids, their vectors and the codebook's loss.

    >>> ids, mask = jnp.array([0, 1]), jnp.array([True, False])
    >>> quantise_as(ids, jnp.array([1.0]), jnp.array([[3.0], [9.0]]), mask).loss.item()
    5.0
    """

    def loss(latent: Array, words: Array, mask: Array | None = None) -> Array:
        return codebook_loss(latent, words, dictionary, commitment * blend, mask)

    for _ in ids.shape[:-1]:
        loss = jax.vmap(loss)
    words = widened(codebook)[ids]  # Widening before the lookup also sums a word's gradient in single precision.
    vectors = narrowed(straight_through(latents[..., None, :], words, blend), latents, codebook)
    return Quantised(ids, vectors, loss(latents, words, mask))


def count_words(ids: Array, num_words: int, mask: Array | None = None) -> Array:
    """Turns messages into bags of words.

    Args:
        ids: `[..., length]` word ids.
        num_words: the size of the vocabulary.
        mask: `[..., length]`, true for the words that count. By default all do.

    Returns:
        `[..., num_words]`: how often each message has each word.

    >>> count_words(jnp.array([[2, 0, 2]]), 3).tolist()
    [[1.0, 0.0, 2.0]]
    """
    return jax.nn.one_hot(ids, num_words).sum(axis=-2, where=None if mask is None else mask[..., None])
