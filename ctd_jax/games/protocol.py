"""The rounds that score a run. They are drawn once, on the host, and are the same for every seed."""

import functools
from typing import NamedTuple

import numpy as np

from ctd_jax.functional.deck import Deck
from ctd_jax.functional.rounds import Cast
from ctd_jax.games.holders import Holders
from ctd_jax.games.looks import reusing
from ctd_jax.worlds.base import FIRST_PILE, NO_CONCEPT, SPLITS, Sightings


class FixedRounds(NamedTuple):
    """Scored rounds. Sightings are `[rounds, n, ...]`, targets first; the receiver has one target."""

    phrases: np.ndarray
    sender: Sightings
    receiver: Sightings


def fixed_rounds(
    deck: Deck, cast: Cast, split: str, count: int, style_size: int, seed: int, hard: bool = False, reuse: int = 1
) -> FixedRounds:
    """Draws `count` rounds that ask for each phrase equally often, give or take one.

    `hard` changes only the receiver's distractors, to objects one concept away from its target.
    A picture is shown up to `reuse` times, except that the receiver's target is new in every round.
    """
    stream = [seed, SPLITS.index(split), int(deck.composite)]
    rng = np.random.default_rng(stream)
    phrases = np.resize(rng.permutation(len(deck.phrases)), count)
    asked, starts, counts = deck.phrases[phrases], deck.starts[phrases, None], deck.counts[phrases, None]
    sender_side = rng.integers(2, size=(count, 1))

    def sightings(objects: np.ndarray, side: np.ndarray) -> Sightings:
        piles = np.broadcast_to(FIRST_PILE[split] + side, objects.shape).astype(np.int32)
        return Sightings(objects, rng.random((*objects.shape, style_size), np.float32), piles)

    chosen = rng.integers(counts)
    target = deck.members[starts + chosen]
    receiver = sightings(
        np.hstack([target, _distractors(rng, deck, phrases, cast.receiver_distractors)]), 1 - sender_side
    )
    if cast.same_target:
        sender = Sightings(*(part[:, :1] for part in receiver))
    else:
        # The sender is shown the receiver's object only where the phrase has no other. But a partial phrase may have
        # just three kinds of object, and without one of them its targets would seem to share a further concept.
        choices = counts if deck.mixed and not deck.objects_are_images else np.maximum(counts - 1, 1)
        others = (chosen + 1 + rng.integers(choices, size=(count, cast.sender_targets))) % counts
        objects = np.hstack([deck.members[starts + others], _distractors(rng, deck, phrases, cast.sender_distractors)])
        sender = sightings(objects, sender_side)
    if hard:
        near = _near_misses(np.random.default_rng([*stream, 1]), deck, asked, target[:, 0], cast.receiver_distractors)
        receiver = receiver._replace(objects=np.hstack([target, near]))
    rivals = reusing(Sightings(*(part[:, 1:] for part in receiver)), reuse)
    receiver = receiver._replace(styles=np.hstack([receiver.styles[:, :1], rivals.styles]))
    return FixedRounds(asked, sender if cast.same_target else reusing(sender, reuse), receiver)


def rounds_of_one_object(deck: Deck, cast: Cast, count: int, seed: int) -> tuple[FixedRounds, FixedRounds]:
    """Draws rounds in which both agents see the same object, among any others and then among near misses.

    The objects must always look the same. Their concepts choose only the near misses.
    """
    rng, total = np.random.default_rng([seed, 3]), len(deck.visible)
    places = np.resize(rng.permutation(total), count)[:, None]
    targets = deck.visible[places]
    phrases = deck.objects[targets[:, 0]]

    def others(number: int) -> np.ndarray:
        return deck.visible[(places + 1 + rng.integers(total - 1, size=(count, number))) % total]

    def seen(*objects: np.ndarray) -> Sightings:
        joined = np.hstack(objects)
        return Sightings(joined, np.zeros((*joined.shape, 0), np.float32), np.zeros_like(joined))

    sender = seen(targets.repeat(cast.sender_targets, axis=1), others(cast.sender_distractors))
    rivals = (
        others(cast.receiver_distractors),
        _near_misses(rng, deck, phrases, targets[:, 0], cast.receiver_distractors),
    )
    return FixedRounds(phrases, sender, seen(targets, rivals[0])), FixedRounds(
        phrases, sender, seen(targets, rivals[1])
    )


def _distractors(rng: np.random.Generator, deck: Deck, phrases: np.ndarray, count: int) -> np.ndarray:
    """Draws by rejection, for each of these indices of phrases."""
    owners = phrases.repeat(count)
    objects, wanted = np.zeros(len(owners), deck.visible.dtype), np.arange(len(owners))
    while len(wanted):
        rivals = deck.rivals_of(owners[wanted])
        objects[wanted] = rivals.objects[rivals.starts + rng.integers(rivals.counts, size=len(wanted))]
        wanted = wanted[~deck.distracts(deck.phrases[owners[wanted]], objects[wanted])]
    return objects.reshape(len(phrases), count)


def _near_misses(
    rng: np.random.Generator, deck: Deck, phrases: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """Draws distractors that lack just one of the target's concepts or, failing those, as few as possible."""
    holders = Holders(deck.objects[deck.visible])

    @functools.lru_cache(32)
    def nearest(asked: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
        phrase, shared = np.array(asked), holders.shared_with(np.array(target))
        holding = holders.of(phrase)
        if deck.mirror_distractors:
            holding[holding] = deck.is_target(phrase, deck.objects[deck.visible[holding]])
        shared[holding if deck.unknown is None else ~deck.distracts(phrase, deck.visible)] = -1
        wanted = sum(concept != NO_CONCEPT for concept in target) - (not deck.swaps_are_hard)
        return deck.visible[shared >= min(shared.max(), wanted)]

    rounds = zip(phrases.tolist(), deck.objects[targets].tolist(), strict=True)
    return np.array([rng.choice(nearest(tuple(phrase), tuple(target)), count) for phrase, target in rounds])
