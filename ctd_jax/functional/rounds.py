"""A batch of rounds, and how training draws one on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.sampler import RoundSampler
from ctd_jax.functional.vectors import Data


class Observations(NamedTuple):
    """Objects as an agent meets them: ids `[n]`, uniform draws `[n, style_size]` that fix their looks, piles `[n]`."""

    objects: Data
    styles: Data
    piles: Data


class View(NamedTuple):
    """What one agent sees in a batch: `n` observations, and `[rounds, n]` masks of their part in each round.

    Observation `i` is drawn for round `i % rounds`, targets first, so observation `r` is a target of round `r`.
    """

    observations: Observations
    targets: Array
    distractors: Array


class Rounds(NamedTuple):
    """A batch of rounds, as each agent sees it."""

    sender: View
    receiver: View


class RoundSpec(NamedTuple):
    """How many targets and distractors each agent sees in a round.

    With `same_target`, the receiver's target is the very image that the sender saw.
    """

    sender_targets: int
    sender_distractors: int
    receiver_targets: int
    receiver_distractors: int
    same_target: bool = False


def private_view(observations: Observations, rounds: int, targets: int) -> View:
    """Returns the view in which each round has only the observations drawn for it."""
    index = jnp.arange(len(observations.objects))
    own = index % rounds == jnp.arange(rounds)[:, None]
    return View(observations, own & (index < rounds * targets), own & (index >= rounds * targets))


def draw_private_rounds(
    key: Array, sampler: RoundSampler, spec: RoundSpec, rounds: int, style_size: int
) -> tuple[Array, Rounds]:
    """The published recipe: every round has its own images. Returns the phrases' indices and the rounds.

    >>> from ctd_jax.functional import sampler_of
    >>> _, rounds = draw_private_rounds(jax.random.key(0), sampler_of([[0, 2], [1, 3]]), RoundSpec(3, 0, 1, 5), 2, 0)
    >>> rounds.receiver.distractors.sum(axis=1).tolist()
    [5, 5]
    """
    phrase_key, sender_key, receiver_key = jax.random.split(key, 3)
    phrases = jax.random.randint(phrase_key, (rounds,), 0, len(sampler.phrases))
    if sampler.bounds is not None:
        phrases = pick_phrases(sampler, jax.random.uniform(phrase_key, (rounds,)))

    def observations(key: Array, targets: int, distractors: int) -> Observations:
        target_key, distractor_key = jax.random.split(key)
        draws = jax.random.uniform(target_key, (rounds * (targets + distractors), 1 + style_size))
        objects = _targets(sampler, jnp.tile(phrases, targets), draws[: rounds * targets, 0])
        if distractors:
            objects = jnp.concatenate([objects, _distractors(distractor_key, sampler, jnp.tile(phrases, distractors))])
        return Observations(objects, draws[:, 1:], jnp.zeros_like(objects))

    sender = observations(sender_key, spec.sender_targets, spec.sender_distractors)
    receiver = observations(receiver_key, spec.receiver_targets, spec.receiver_distractors)
    if spec.same_target:
        receiver = _share_targets(sender, receiver)
    return phrases, Rounds(
        private_view(sender, rounds, spec.sender_targets), private_view(receiver, rounds, spec.receiver_targets)
    )


def draw_pooled_rounds(
    key: Array,
    sampler: RoundSampler,
    spec: RoundSpec,
    rounds: int,
    style_size: int,
    pools: tuple[int, int],
    *,
    self_check: bool = False,
) -> tuple[Array, Rounds]:
    """The fast recipe: each agent has one pool of images, in which a round's targets are the others' distractors.

    The sender sees up to its spec's share of the pool. The receiver plays every target against every distractor.

    Args:
        key: a JAX key.
        sampler: what to draw from, on the device.
        spec: who sees what.
        rounds: how many to draw, at most the size of each pool.
        style_size: uniform draws per observation, for noise or rendering; 0 for none.
        pools: the sizes of the sender's pool and the receiver's.
        self_check: marks all the distractors in the pool of a sender that is shown none, for a loss that it has.

    Returns:
        Each round's index into `sampler.phrases`, and the rounds.

    >>> from ctd_jax.functional import sampler_of
    >>> _, rounds = draw_pooled_rounds(jax.random.key(0), sampler_of([[0, 2], [1, 3]]), RoundSpec(3, 0, 1, 5), 4, 0, (16, 8))
    >>> rounds.sender.targets.shape, rounds.receiver.distractors.shape
    ((4, 16), (4, 8))
    """
    if rounds > min(pools):
        raise ValueError(f"Each of {rounds} rounds needs a target in both pools, but those hold {pools}.")
    sender_pool = rounds if spec.same_target else pools[0]
    draws = jax.random.uniform(key, (rounds + sender_pool + pools[1], max(2, 1 + style_size)))
    round_draws, sender_draws, receiver_draws = jnp.split(draws, [rounds, rounds + sender_pool])
    phrases = pick_phrases(sampler, round_draws[:, 0])

    def pool(draws: Array) -> Observations:
        objects = _targets(sampler, jnp.resize(phrases, (len(draws),)), draws[:, 0])
        if sampler.balanced_order is not None and not spec.same_target:
            tour = sampler.balanced_order
            stops = (_below(draws[0, 0], len(tour.starts)) + jnp.arange(len(draws))) % len(tour.starts)
            objects = tour.objects[tour.starts[stops] + _below(draws[:, 0], tour.counts[stops])]
        return Observations(objects, draws[:, 1 : 1 + style_size], jnp.zeros_like(objects))

    def view(observations: Observations) -> View:
        asked, concepts = sampler.phrases[phrases][:, None], sampler.objects[observations.objects]
        return View(observations, sampler.is_target(asked, concepts), sampler.distracts(asked, observations.objects))

    sender, receiver = pool(sender_draws), pool(receiver_draws)
    if spec.same_target:
        receiver_view = view(_share_targets(sender, receiver))._replace(targets=jnp.eye(rounds, pools[1], dtype=bool))
        return phrases, Rounds(private_view(sender, rounds, 1), receiver_view)
    _, targets, distractors = view(sender)
    targets = _at_most(targets, spec.sender_targets, round_draws[:, 1])
    if sampler.mixed:  # A longer phrase's targets would bring its other concepts along.
        targets = private_view(sender, rounds, spec.sender_targets).targets
    if spec.sender_distractors or not self_check:
        distractors = _at_most(distractors, spec.sender_distractors, round_draws[:, 1])
    return phrases, Rounds(View(sender, targets, distractors), view(receiver))


def pick_phrases(sampler: RoundSampler, uniform: Array) -> Array:
    """Turns uniform draws into indices of the sampler's phrases."""
    return (
        _below(uniform, len(sampler.phrases))
        if sampler.bounds is None
        else jnp.searchsorted(sampler.bounds, uniform, "right")
    )


def _below(uniform: Array, count: Array | int) -> Array:
    """Turns uniform draws into whole numbers below `count`."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def _targets(sampler: RoundSampler, phrases: Array, uniform: Array) -> Array:
    return sampler.members[sampler.starts[phrases] + _below(uniform, sampler.counts[phrases])]


def _distractors(key: Array, sampler: RoundSampler, phrases: Array) -> Array:
    """Draws for each phrase one visible object that fails it, by rejection."""
    rivals = sampler.rivals_of(phrases)

    def redraw(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, objects, done = carry
        key, draw_key = jax.random.split(key)
        fresh = rivals.objects[rivals.starts + _below(jax.random.uniform(draw_key, phrases.shape), rivals.counts)]
        objects = jnp.where(done, objects, fresh)
        return key, objects, sampler.distracts(sampler.phrases[phrases], objects)

    start = (key, jnp.zeros_like(phrases), jnp.zeros(phrases.shape, bool))
    return jax.lax.while_loop(lambda carry: ~carry[2].all(), redraw, start)[1]


def _share_targets(sender: Observations, receiver: Observations) -> Observations:
    return jax.tree.map(lambda seen, rest: rest.at[: len(seen)].set(seen), sender, receiver)


def _at_most(mask: Array, limit: int, uniform: Array) -> Array:
    """Keeps in each row a run of at most `limit` marks, which starts at a random one and wraps around."""
    ranks = jnp.cumsum(mask, axis=1)
    totals = ranks[:, -1:]
    places = ranks - 1 - _below(uniform[:, None], totals)
    return mask & (jnp.where(places < 0, places + totals, places) < limit)
