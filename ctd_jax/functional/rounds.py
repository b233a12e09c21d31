"""A batch of rounds, and how training draws one on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ctd_jax.functional.sampler import RoundSampler
from ctd_jax.functional.vectors import Data

UNROLLED_TRIES = 20  # Enough for every built-in world.


class Observations(NamedTuple):
    """Which objects an agent sees, and how they are rendered. A world's `Stimuli` turn these into inputs.

    Attributes:
        objects: `[n]` object ids.
        styles: `[n, style_size]` uniform draws, which fix each augmentation or rendering.
        piles: `[n]`, the subset of images to take each from, in a world that keeps several. Training uses subset 0.
    """

    objects: Data
    styles: Data
    piles: Data


class View(NamedTuple):
    """What one agent sees in a batch of rounds.

    Observation `i` is drawn for round `i % rounds`, targets first, so observation `r` is a target of round `r`.

    Attributes:
        observations: the `n` observations of the whole batch.
        targets: `[rounds, n]`, true where an observation is a target of a round.
        distractors: `[rounds, n]`, true where it is a distractor.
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
    """Returns the view in which a round has only the observations drawn for it: `targets`, and then distractors."""
    index = jnp.arange(len(observations.objects))
    in_round = index % rounds == jnp.arange(rounds)[:, None]
    return View(observations, in_round & (index < rounds * targets), in_round & (index >= rounds * targets))


def draw_private_rounds(
    key: Array, sampler: RoundSampler, spec: RoundSpec, rounds: int, style_size: int
) -> tuple[Array, Rounds]:
    """Draws a batch in which every round has its own images, as in the paper.

    Args:
        key: a JAX random key.
        sampler: the phrases and objects to draw from, on the device.
        spec: how many targets and distractors each agent sees.
        rounds: the batch size.
        style_size: uniform draws per observation, for noise or rendering; 0 for none.

    Returns:
        `[rounds]` indices into `sampler.phrases`, and the rounds.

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
        objects = _draw_targets(sampler, jnp.tile(phrases, targets), draws[: rounds * targets, 0])
        if distractors:
            objects = jnp.concatenate(
                [objects, _draw_distractors(distractor_key, sampler, jnp.tile(phrases, distractors))]
            )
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
    """Draws a batch whose rounds share one pool of images per agent, so that far fewer images are encoded.

    One round's targets are the other rounds' distractors. The sender sees at most as many of them as `spec` says. The
    receiver plays every target in its pool against every distractor.

    Args:
        key: a JAX random key.
        sampler: the phrases and objects to draw from, on the device.
        spec: how many targets and distractors each agent sees.
        rounds: the batch size, at most the size of each pool.
        style_size: uniform draws per observation, for noise or rendering; 0 for none.
        pools: the sizes of the sender's pool and the receiver's.
        self_check: if `spec` gives the sender no distractors, marks all those in its pool anyway, for use in a loss.

    Returns:
        `[rounds]` indices into `sampler.phrases`, and the rounds.

    >>> from ctd_jax.functional import sampler_of
    >>> sampler = sampler_of([[0, 2], [1, 3]])
    >>> _, rounds = draw_pooled_rounds(jax.random.key(0), sampler, RoundSpec(3, 0, 1, 5), 4, 0, (16, 8))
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
        objects = _draw_targets(sampler, jnp.resize(phrases, (len(draws),)), draws[:, 0])
        if sampler.balanced_order is not None and not spec.same_target:
            order = sampler.balanced_order
            positions = (to_index(draws[0, 0], len(order.starts)) + jnp.arange(len(draws))) % len(order.starts)
            objects = order.objects[order.starts[positions] + to_index(draws[:, 0], order.counts[positions])]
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
    if sampler.mixed:  # Targets drawn for a longer phrase fit too, but they share its further concepts.
        targets = private_view(sender, rounds, spec.sender_targets).targets
    if spec.sender_distractors or not self_check:
        distractors = _at_most(distractors, spec.sender_distractors, round_draws[:, 1])
    return phrases, Rounds(View(sender, targets, distractors), view(receiver))


def pick_phrases(sampler: RoundSampler, uniform: Array) -> Array:
    """Turns uniform draws into indices of the sampler's phrases."""
    if sampler.bounds is None:
        return to_index(uniform, len(sampler.phrases))
    return jnp.searchsorted(sampler.bounds, uniform, "right")


def to_index(uniform: Array, count: Array | int) -> Array:
    """Turns uniform draws into whole numbers below `count`."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def _draw_targets(sampler: RoundSampler, phrases: Array, uniform: Array) -> Array:
    return sampler.members[sampler.starts[phrases] + to_index(uniform, sampler.counts[phrases])]


def _draw_distractors(key: Array, sampler: RoundSampler, phrases: Array) -> Array:
    """Draws one distractor for each phrase, by rejection sampling."""
    lists, shows_all = sampler.distractor_lists(phrases), len(sampler.visible) == len(sampler.objects)

    def redraw(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        key, objects, done = carry
        key, draw_key = jax.random.split(key)
        places = lists.starts + to_index(jax.random.uniform(draw_key, phrases.shape), lists.counts)
        objects = jnp.where(done, objects, places if shows_all and sampler.rivals is None else lists.objects[places])
        return key, objects, sampler.distracts(sampler.phrases[phrases], objects)

    def until_done(*start: Array) -> Array:
        return jax.lax.while_loop(lambda carry: ~carry[2].all(), redraw, start)[1]

    def fixed_tries(*start: Array) -> Array:
        """An accelerator would ask its host after each try whether to go on."""
        return jax.lax.fori_loop(0, sampler.tries, lambda _, carry: redraw(carry), start, unroll=UNROLLED_TRIES)[1]

    start = key, jnp.zeros_like(phrases), jnp.zeros(phrases.shape, bool)
    return jax.lax.platform_dependent(*start, cpu=until_done, default=fixed_tries)


def _share_targets(sender: Observations, receiver: Observations) -> Observations:
    return jax.tree.map(lambda shared, rest: rest.at[: len(shared)].set(shared), sender, receiver)


def _at_most(mask: Array, limit: int, uniform: Array) -> Array:
    """Keeps at most `limit` true entries in each row: consecutive ones from a random start, wrapping around."""
    ranks = jnp.cumsum(mask, axis=1)
    totals = ranks[:, -1:]
    places = ranks - 1 - to_index(uniform[:, None], totals)
    return mask & (jnp.where(places < 0, places + totals, places) < limit)
