"""Words as predicates: each has log-odds of being true of an object. This method is ours, not the paper's."""

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.losses import NO_SCORE

YES_NO_WEIGHT = 0.2
RIVAL_PENALTY = 2.3  # In nats, so that a word needs ten times the probability once a rival has been said.
TAKEN_PENALTY = 1e4
COVER = 0.9  # Stands for 1, since frequencies are estimates.
RARELY = 0.1  # Two words are apart if they hold together less than this share of what chance would give.


def contrasts(log_odds: Array, targets: Array, weights: Array) -> Array:
    """Measures how far each word sets each round's targets apart from the other objects.

    Args:
        log_odds: `[words, objects]`.
        targets: `[rounds, objects]`.
        weights: `[objects]`, which sum to 1.

    Returns:
        `[rounds, words]`: the targets' mean log-odds, in standard deviations above the mean of all the objects.

    >>> contrasts(jnp.array([[5.0, 3.0], [0.0, 9.0]]), jnp.array([[True, False]]), jnp.full(2, 0.5)).round(3).tolist()
    [[1.0, -1.0]]
    """
    centred = log_odds - (log_odds @ weights)[:, None]
    standardised = centred * jax.lax.rsqrt(centred**2 @ weights + 1e-6)[:, None]
    return (targets * weights) @ standardised.T / (targets @ weights)[:, None]


def distinct_words(support: Array) -> Array:
    """Gives each round a different word, for as long as there are enough. The surest round chooses first.

    Args:
        support: `[rounds, words]`, how well each word fits each round.

    Returns:
        `[rounds]` word ids.

    >>> distinct_words(jnp.array([[2.0, 1.5], [1.0, -3.0]])).tolist()
    [1, 0]
    """
    best = support.argmax(axis=1, keepdims=True)
    runner_up = jnp.where(jnp.arange(support.shape[1]) == best, NO_SCORE, support).max(axis=1)
    order = jnp.argsort(runner_up - support.max(axis=1))

    def choose(taken: Array, row: Array) -> tuple[Array, Array]:
        word = jnp.argmax(row - TAKEN_PENALTY * taken)
        return taken.at[word].add(1), word

    words = jax.lax.scan(choose, jnp.zeros(support.shape[1]), support[order])[1]
    return jnp.zeros_like(words).at[order].set(words)


def true_words(log_probs: Array, rivals: Array, length: int) -> tuple[Array, Array]:
    """Chooses the words of one message: each time the likeliest that is left, with a penalty for a rival.

    Args:
        log_probs: `[words]`, the log-probability that each is true.
        rivals: `[words, words]`, true for two that do not hold together.
        length: how many to choose.

    Returns:
        `[length]` word ids, and which are worth saying. Such a word is likelier than not, or else it is the first
        of its rivals and likelier than that none of them holds.

    >>> rivals = jnp.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    >>> words, worthwhile = true_words(jnp.log(jnp.array([0.45, 0.4, 0.3])), rivals, 2)
    >>> words.tolist(), worthwhile.tolist()
    ([0, 2], [True, False])
    """
    probs = jnp.exp(log_probs)

    def choose(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        left, opposed = carry
        word = jnp.argmax(left - RIVAL_PENALTY * opposed)
        worthwhile = 2 * probs[word] + ~opposed[word] * jnp.sum(probs, where=rivals[word]) > 1
        return (left.at[word].set(-jnp.inf), opposed | rivals[word]), (word, worthwhile)

    return jax.lax.scan(choose, (log_probs, jnp.zeros(len(probs), bool)), length=length)[1]


def affinities(targets: Array, distractors: Array, weights: Array) -> Array:
    """Compares how often two rounds share a target with how often they would by chance.

    Args:
        targets, distractors: `[rounds, objects]`. An object that is neither does not count for that round.
        weights: `[objects]`.

    Returns:
        `[rounds, rounds]`, which is negative for two that are apart.

    >>> targets = jnp.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]], bool)
    >>> (affinities(targets, ~targets, jnp.ones(4))[0] < 0).tolist()
    [False, True, False]
    """
    known = jnp.asarray(targets | distractors, float)
    shown = (targets * weights) @ known.T
    chance = shown * shown.T / jnp.maximum((known * weights) @ known.T, 1e-12)
    return (targets * weights) @ jnp.asarray(targets.T, float) - RARELY * chance


def rivals_among(words: Array, apart: Array, frequencies: Array) -> Array:
    """Marks the pairs of `words` that act as two values of one attribute.

    Such words never hold together, and neither does a held-out pair such as "red" and "square". But the values of an
    attribute cover all objects. So the two, with the words that are apart from both, must cover them too.

    Args:
        words: `[n]` word ids.
        apart: `[vocabulary, vocabulary]`, true for two words that do not hold together.
        frequencies: `[vocabulary]`, how often each is true.

    Returns:
        `[n, n]`.

    >>> apart = jnp.array([[0, 1, 1, 0], [1, 0, 0, 0], [1, 0, 0, 1], [0, 0, 1, 0]], bool)
    >>> rivals_among(jnp.arange(4), apart, jnp.array([0.3, 0.7, 0.3, 0.7]))[0].tolist()
    [False, True, False, False]
    """
    around = jnp.asarray(apart[words] | (words[:, None] == jnp.arange(len(apart))), float)
    return apart[words[:, None], words] & ((around * frequencies) @ around.T > COVER)


def naming_loss(log_odds: Array, targets: Array, distractors: Array, rivals: Array) -> Array:
    """Computes the loss of each round's word on each object.

    The word should be true of a target and false of a distractor. On a target it should also beat its rivals, which
    is a softmax over words where equation 2 has one over objects.

    Args:
        log_odds, targets, distractors: `[rounds, objects]`.
        rivals: `[rounds, rounds]`, true where the words of two rounds do not hold together.

    Returns:
        `[rounds, objects]`.

    >>> targets, rivals = jnp.array([[True], [False]]), ~jnp.eye(2, dtype=bool)
    >>> (naming_loss(jnp.zeros((2, 1)), targets, ~targets, rivals)[:, 0] / jnp.log(2)).tolist()  # doctest: +NUMBER
    [1.2, 0.2]
    """
    yes_no = (targets | distractors) * jax.nn.softplus(jnp.where(targets, -log_odds, log_odds))
    odds = jnp.exp(jnp.maximum(log_odds - jax.lax.stop_gradient(log_odds.max(axis=0)), -30))
    against = jnp.asarray(rivals, float) @ (distractors * odds)
    return YES_NO_WEIGHT * yes_no + targets * jnp.log(1 + against / odds)
