"""A batch of rounds, and how training draws one on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.deck import Deck
from ctd_jax.functional.vectors import Data


class Sightings(NamedTuple):
    """Objects as an agent meets them: ids `[n]`, uniform draws `[n, style_size]` that fix their looks, piles `[n]`."""

    objects: Data
    styles: Data
    piles: Data


class View(NamedTuple):
    """What one agent sees in a batch: `n` sightings, and `[rounds, n]` masks of their part in each round.

    Sighting `i` is drawn for round `i % rounds`, targets first, so sighting `r` is a target of round `r`.
    """

    sightings: Sightings
    targets: Array
    distractors: Array


class Rounds(NamedTuple):
    """A batch of rounds, as each agent sees it."""

    sender: View
    receiver: View


class Cast(NamedTuple):
    """How many targets and distractors each agent sees in a round.

    With `same_target`, the receiver's target is the very image that the sender saw.
    """

    sender_targets: int
    sender_distractors: int
    receiver_targets: int
    receiver_distractors: int
    same_target: bool = False


def private_view(sightings: Sightings, rounds: int, targets: int) -> View:
    """Returns the view in which each round has only the sightings drawn for it."""
    index = jnp.arange(len(sightings.objects))
    own = index % rounds == jnp.arange(rounds)[:, None]
    return View(sightings, own & (index < rounds * targets), own & (index >= rounds * targets))


def draw_private_rounds(key: Array, deck: Deck, cast: Cast, rounds: int, style_size: int) -> tuple[Array, Rounds]:
    """The published recipe: every round has its own images. Returns the phrases' indices and the rounds.

    >>> from ctd_jax.functional import deck_of
    >>> _, rounds = draw_private_rounds(jax.random.key(0), deck_of([[0, 2], [1, 3]]), Cast(3, 0, 1, 5), 2, 0)
    >>> rounds.receiver.distractors.sum(axis=1).tolist()
    [5, 5]
    """
    phrase_key, sender_key, receiver_key = jax.random.split(key, 3)
    phrases = jax.random.randint(phrase_key, (rounds,), 0, len(deck.phrases))
    if deck.bounds is not None:
        phrases = pick_phrases(deck, jax.random.uniform(phrase_key, (rounds,)))

    def sightings(key: Array, targets: int, distractors: int) -> Sightings:
        target_key, distractor_key = jax.random.split(key)
        draws = jax.random.uniform(target_key, (rounds * (targets + distractors), 1 + style_size))
        objects = _targets(deck, jnp.tile(phrases, targets), draws[: rounds * targets, 0])
        if distractors:
            objects = jnp.concatenate([objects, _distractors(distractor_key, deck, jnp.tile(phrases, distractors))])
        return Sightings(objects, draws[:, 1:], jnp.zeros_like(objects))

    sender = sightings(sender_key, cast.sender_targets, cast.sender_distractors)
    receiver = sightings(receiver_key, cast.receiver_targets, cast.receiver_distractors)
    if cast.same_target:
        receiver = _share_targets(sender, receiver)
    return phrases, Rounds(
        private_view(sender, rounds, cast.sender_targets), private_view(receiver, rounds, cast.receiver_targets)
    )


def draw_pooled_rounds(
    key: Array,
    deck: Deck,
    cast: Cast,
    rounds: int,
    style_size: int,
    pools: tuple[int, int],
    *,
    self_check: bool = False,
) -> tuple[Array, Rounds]:
    """The fast recipe: each agent has one pool of images, in which a round's targets are the others' distractors.

    The sender sees up to its cast's share of the pool. The receiver plays every target against every distractor.

    Args:
        key: a JAX key.
        deck: what to draw from, on the device.
        cast: who sees what.
        rounds: how many to draw, at most the size of each pool.
        style_size: uniform draws per sighting, for noise or rendering; 0 for none.
        pools: the sizes of the sender's pool and the receiver's.
        self_check: marks all the distractors in the pool of a sender that is shown none, for a loss that it has.

    Returns:
        Each round's index into `deck.phrases`, and the rounds.

    >>> from ctd_jax.functional import deck_of
    >>> _, rounds = draw_pooled_rounds(jax.random.key(0), deck_of([[0, 2], [1, 3]]), Cast(3, 0, 1, 5), 4, 0, (16, 8))
    >>> rounds.sender.targets.shape, rounds.receiver.distractors.shape
    ((4, 16), (4, 8))
    """
    if rounds > min(pools):
        raise ValueError(f"Each of {rounds} rounds needs a target in both pools, but those hold {pools}.")
    sender_pool = rounds if cast.same_target else pools[0]
    draws = jax.random.uniform(key, (rounds + sender_pool + pools[1], max(2, 1 + style_size)))
    round_draws, sender_draws, receiver_draws = jnp.split(draws, [rounds, rounds + sender_pool])
    phrases = pick_phrases(deck, round_draws[:, 0])

    def pool(draws: Array) -> Sightings:
        objects = _targets(deck, jnp.resize(phrases, (len(draws),)), draws[:, 0])
        if deck.tour is not None and not cast.same_target:
            tour = deck.tour
            stops = (_below(draws[0, 0], len(tour.starts)) + jnp.arange(len(draws))) % len(tour.starts)
            objects = tour.objects[tour.starts[stops] + _below(draws[:, 0], tour.counts[stops])]
        return Sightings(objects, draws[:, 1 : 1 + style_size], jnp.zeros_like(objects))

    def view(sightings: Sightings) -> View:
        asked, concepts = deck.phrases[phrases][:, None], deck.objects[sightings.objects]
        return View(sightings, deck.is_target(asked, concepts), deck.distracts(asked, sightings.objects))

    sender, receiver = pool(sender_draws), pool(receiver_draws)
    if cast.same_target:
        receiver_view = view(_share_targets(sender, receiver))._replace(targets=jnp.eye(rounds, pools[1], dtype=bool))
        return phrases, Rounds(private_view(sender, rounds, 1), receiver_view)
    _, targets, distractors = view(sender)
    targets = _at_most(targets, cast.sender_targets, round_draws[:, 1])
    if deck.mixed:  # A longer phrase's targets would bring its other concepts along.
        targets = private_view(sender, rounds, cast.sender_targets).targets
    if cast.sender_distractors or not self_check:
        distractors = _at_most(distractors, cast.sender_distractors, round_draws[:, 1])
    return phrases, Rounds(View(sender, targets, distractors), view(receiver))


def pick_phrases(deck: Deck, uniform: Array) -> Array:
    """Turns uniform draws into indices of the deck's phrases."""
    return (
        _below(uniform, len(deck.phrases)) if deck.bounds is None else jnp.searchsorted(deck.bounds, uniform, "right")
    )


def _below(uniform: Array, count: Array | int) -> Array:
    """Turns uniform draws into whole numbers below `count`."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def _targets(deck: Deck, phrases: Array, uniform: Array) -> Array:
    return deck.members[deck.starts[phrases] + _below(uniform, deck.counts[phrases])]


def _distractors(key: Array, deck: Deck, phrases: Array) -> Array:
    """Draws for each phrase one visible object that fails it, by rejection."""
    rivals = deck.rivals_of(phrases)

    def redraw(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, objects, done = carry
        key, draw_key = jax.random.split(key)
        fresh = rivals.objects[rivals.starts + _below(jax.random.uniform(draw_key, phrases.shape), rivals.counts)]
        objects = jnp.where(done, objects, fresh)
        return key, objects, deck.distracts(deck.phrases[phrases], objects)

    start = (key, jnp.zeros_like(phrases), jnp.zeros(phrases.shape, bool))
    return jax.lax.while_loop(lambda carry: ~carry[2].all(), redraw, start)[1]


def _share_targets(sender: Sightings, receiver: Sightings) -> Sightings:
    return jax.tree.map(lambda seen, rest: rest.at[: len(seen)].set(seen), sender, receiver)


def _at_most(mask: Array, limit: int, uniform: Array) -> Array:
    """Keeps in each row a run of at most `limit` marks, which starts at a random one and wraps around."""
    ranks = jnp.cumsum(mask, axis=1)
    totals = ranks[:, -1:]
    places = ranks - 1 - _below(uniform[:, None], totals)
    return mask & (jnp.where(places < 0, places + totals, places) < limit)
