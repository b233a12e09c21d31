"""The rounds that score a run. They are drawn once, on the host, and are the same for every seed."""

import functools
from typing import NamedTuple

import numpy as np

from ctd_jax.functional.rounds import RoundSpec
from ctd_jax.functional.sampler import RoundSampler
from ctd_jax.games.sampling.augmentations import reusing
from ctd_jax.games.sampling.concept_index import ConceptIndex
from ctd_jax.worlds.base import FIRST_PILE, NO_CONCEPT, SPLITS, Observations


class FixedRounds(NamedTuple):
    """Scored rounds. Observations are `[rounds, n, ...]`, targets first; the receiver has one target."""

    phrases: np.ndarray
    sender: Observations
    receiver: Observations


def fixed_rounds(
    sampler: RoundSampler,
    spec: RoundSpec,
    split: str,
    count: int,
    style_size: int,
    seed: int,
    hard: bool = False,
    reuse: int = 1,
) -> FixedRounds:
    """Draws `count` rounds that ask for each phrase equally often, give or take one.

    `hard` changes only the receiver's distractors, to objects one concept away from its target.
    A picture is shown up to `reuse` times, except that the receiver's target is new in every round.
    """
    stream = [seed, SPLITS.index(split), int(sampler.composite)]
    rng = np.random.default_rng(stream)
    phrases = np.resize(rng.permutation(len(sampler.phrases)), count)
    asked, starts, counts = sampler.phrases[phrases], sampler.starts[phrases, None], sampler.counts[phrases, None]
    sender_side = rng.integers(2, size=(count, 1))

    def observations(objects: np.ndarray, side: np.ndarray) -> Observations:
        piles = np.broadcast_to(FIRST_PILE[split] + side, objects.shape).astype(np.int32)
        return Observations(objects, rng.random((*objects.shape, style_size), np.float32), piles)

    chosen = rng.integers(counts)
    target = sampler.members[starts + chosen]
    receiver = observations(
        np.hstack([target, _distractors(rng, sampler, phrases, spec.receiver_distractors)]), 1 - sender_side
    )
    if spec.same_target:
        sender = Observations(*(part[:, :1] for part in receiver))
    else:
        # The sender is shown the receiver's object only where the phrase has no other. But a partial phrase may have
        # just three kinds of object, and without one of them its targets would seem to share a further concept.
        choices = counts if sampler.mixed and not sampler.objects_are_images else np.maximum(counts - 1, 1)
        others = (chosen + 1 + rng.integers(choices, size=(count, spec.sender_targets))) % counts
        objects = np.hstack(
            [sampler.members[starts + others], _distractors(rng, sampler, phrases, spec.sender_distractors)]
        )
        sender = observations(objects, sender_side)
    if hard:
        near = _near_misses(
            np.random.default_rng([*stream, 1]), sampler, asked, target[:, 0], spec.receiver_distractors
        )
        receiver = receiver._replace(objects=np.hstack([target, near]))
    rivals = reusing(Observations(*(part[:, 1:] for part in receiver)), reuse)
    receiver = receiver._replace(styles=np.hstack([receiver.styles[:, :1], rivals.styles]))
    return FixedRounds(asked, sender if spec.same_target else reusing(sender, reuse), receiver)


def rounds_of_one_object(
    sampler: RoundSampler, spec: RoundSpec, count: int, seed: int
) -> tuple[FixedRounds, FixedRounds]:
    """Draws rounds in which both agents see the same object, among any others and then among near misses.

    The objects must always look the same. Their concepts choose only the near misses.
    """
    rng, total = np.random.default_rng([seed, 3]), len(sampler.visible)
    places = np.resize(rng.permutation(total), count)[:, None]
    targets = sampler.visible[places]
    phrases = sampler.objects[targets[:, 0]]

    def others(number: int) -> np.ndarray:
        return sampler.visible[(places + 1 + rng.integers(total - 1, size=(count, number))) % total]

    def seen(*objects: np.ndarray) -> Observations:
        joined = np.hstack(objects)
        return Observations(joined, np.zeros((*joined.shape, 0), np.float32), np.zeros_like(joined))

    sender = seen(targets.repeat(spec.sender_targets, axis=1), others(spec.sender_distractors))
    rivals = (
        others(spec.receiver_distractors),
        _near_misses(rng, sampler, phrases, targets[:, 0], spec.receiver_distractors),
    )
    return FixedRounds(phrases, sender, seen(targets, rivals[0])), FixedRounds(
        phrases, sender, seen(targets, rivals[1])
    )


def _distractors(rng: np.random.Generator, sampler: RoundSampler, phrases: np.ndarray, count: int) -> np.ndarray:
    """Draws by rejection, for each of these indices of phrases."""
    owners = phrases.repeat(count)
    objects, wanted = np.zeros(len(owners), sampler.visible.dtype), np.arange(len(owners))
    while len(wanted):
        rivals = sampler.rivals_of(owners[wanted])
        objects[wanted] = rivals.objects[rivals.starts + rng.integers(rivals.counts, size=len(wanted))]
        wanted = wanted[~sampler.distracts(sampler.phrases[owners[wanted]], objects[wanted])]
    return objects.reshape(len(phrases), count)


def _near_misses(
    rng: np.random.Generator, sampler: RoundSampler, phrases: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """Draws distractors that lack just one of the target's concepts or, failing those, as few as possible."""
    concept_index = ConceptIndex(sampler.objects[sampler.visible])

    @functools.lru_cache(32)
    def nearest(asked: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
        phrase, shared = np.array(asked), concept_index.shared_with(np.array(target))
        holding = concept_index.of(phrase)
        if sampler.mirror_distractors:
            holding[holding] = sampler.is_target(phrase, sampler.objects[sampler.visible[holding]])
        shared[holding if sampler.unknown is None else ~sampler.distracts(phrase, sampler.visible)] = -1
        wanted = sum(concept != NO_CONCEPT for concept in target) - (not sampler.swaps_are_hard)
        return sampler.visible[shared >= min(shared.max(), wanted)]

    rounds = zip(phrases.tolist(), sampler.objects[targets].tolist(), strict=True)
    return np.array([rng.choice(nearest(tuple(phrase), tuple(target)), count) for phrase, target in rounds])
