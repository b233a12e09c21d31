"""The rounds that score a run. They are drawn once, on the host, and are the same for every seed."""

import functools
from typing import NamedTuple

import numpy as np

from ctd_jax.data.splits import SPLITS
from ctd_jax.functional.rounds import Observations, RoundSpec
from ctd_jax.functional.sampler import RoundSampler
from ctd_jax.games.sampling.augmentations import reusing
from ctd_jax.games.sampling.concept_index import ConceptIndex
from ctd_jax.worlds.base import FIRST_PILE


class FixedRounds(NamedTuple):
    """Rounds for scoring. Observations are `[rounds, n, ...]`, targets first, and the receiver has one target."""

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
    """Draws rounds that ask for each phrase equally often, give or take one.

    Args:
        sampler: the split's sampler, on the host.
        spec: how many targets and distractors each agent sees.
        split: `train`, `validation` or `test`.
        count: the number of rounds.
        style_size: uniform draws per observation.
        seed: fixes the rounds.
        hard: replaces the receiver's distractors by objects one concept away from its target. Nothing else changes.
        reuse: how often one picture may be shown. The receiver's target is new in every round.

    Returns:
        Each round's phrase, and what each agent sees.
    """
    stream = [seed, SPLITS.index(split), int(sampler.composite)]
    rng = np.random.default_rng(stream)
    phrases = np.resize(rng.permutation(len(sampler.phrases)), count)
    asked, starts, counts = sampler.phrases[phrases], sampler.starts[phrases, None], sampler.counts[phrases, None]
    sender_subset = rng.integers(2, size=(count, 1))

    def observations(objects: np.ndarray, subset: np.ndarray) -> Observations:
        subsets = np.broadcast_to(FIRST_PILE[split] + subset, objects.shape).astype(np.int32)
        return Observations(objects, rng.random((*objects.shape, style_size), np.float32), subsets)

    chosen = rng.integers(counts)
    target = sampler.members[starts + chosen]
    receiver = observations(
        np.hstack([target, _draw_distractors(rng, sampler, phrases, spec.receiver_distractors)]), 1 - sender_subset
    )
    if spec.same_target:
        sender = Observations(*(part[:, :1] for part in receiver))
    else:
        # The sender sees the receiver's object only if the phrase has no other. The exception is a partial phrase,
        # which may have just three kinds of object: without one, its targets would seem to share a further concept.
        choices = counts if sampler.mixed and not sampler.objects_are_images else np.maximum(counts - 1, 1)
        sender_targets = (chosen + 1 + rng.integers(choices, size=(count, spec.sender_targets))) % counts
        objects = np.hstack(
            [
                sampler.members[starts + sender_targets],
                _draw_distractors(rng, sampler, phrases, spec.sender_distractors),
            ]
        )
        sender = observations(objects, sender_subset)
    if hard:
        near_misses = _near_misses(
            np.random.default_rng([*stream, 1]), sampler, asked, target[:, 0], spec.receiver_distractors
        )
        receiver = receiver._replace(objects=np.hstack([target, near_misses]))
    distractors = reusing(Observations(*(part[:, 1:] for part in receiver)), reuse)
    receiver = receiver._replace(styles=np.hstack([receiver.styles[:, :1], distractors.styles]))
    return FixedRounds(asked, sender if spec.same_target else reusing(sender, reuse), receiver)


def rounds_of_one_object(
    sampler: RoundSampler, spec: RoundSpec, count: int, seed: int
) -> tuple[FixedRounds, FixedRounds]:
    """Draws rounds in which both agents see the same object. The world's objects must have no augmentation.

    Args:
        sampler: the split's sampler, on the host. Its concepts are used only to choose the hard distractors.
        spec: how many targets and distractors each agent sees.
        count: the number of rounds.
        seed: fixes the rounds.

    Returns:
        The rounds with random distractors, and the same rounds with hard ones.
    """
    rng, total = np.random.default_rng([seed, 3]), len(sampler.visible)
    positions = np.resize(rng.permutation(total), count)[:, None]
    targets = sampler.visible[positions]
    phrases = sampler.objects[targets[:, 0]]

    def other_objects(number: int) -> np.ndarray:
        return sampler.visible[(positions + 1 + rng.integers(total - 1, size=(count, number))) % total]

    def observations(*objects: np.ndarray) -> Observations:
        joined = np.hstack(objects)
        return Observations(joined, np.zeros((*joined.shape, 0), np.float32), np.zeros_like(joined))

    sender = observations(targets.repeat(spec.sender_targets, axis=1), other_objects(spec.sender_distractors))
    easy = other_objects(spec.receiver_distractors)
    hard = _near_misses(rng, sampler, phrases, targets[:, 0], spec.receiver_distractors)
    return (
        FixedRounds(phrases, sender, observations(targets, easy)),
        FixedRounds(phrases, sender, observations(targets, hard)),
    )


def _draw_distractors(rng: np.random.Generator, sampler: RoundSampler, phrases: np.ndarray, count: int) -> np.ndarray:
    """Draws `[phrases, count]` distractors by rejection sampling. `phrases` are indices into the sampler's."""
    phrase_ids = phrases.repeat(count)
    objects, pending = np.zeros(len(phrase_ids), sampler.visible.dtype), np.arange(len(phrase_ids))
    while len(pending):
        lists = sampler.distractor_lists(phrase_ids[pending])
        objects[pending] = lists.objects[lists.starts + rng.integers(lists.counts, size=len(pending))]
        pending = pending[~sampler.distracts(sampler.phrases[phrase_ids[pending]], objects[pending])]
    return objects.reshape(len(phrases), count)


def _near_misses(
    rng: np.random.Generator, sampler: RoundSampler, phrases: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """Draws distractors that lack just one of the target's concepts or, failing those, as few as possible."""
    concept_index = ConceptIndex(sampler.objects[sampler.visible])

    @functools.lru_cache(32)
    def nearest(asked: tuple[int, ...], target: tuple[int, ...]) -> np.ndarray:
        phrase = np.array(asked)
        holding = concept_index.of(phrase)
        if sampler.mirror_distractors:
            holding[holding] = sampler.is_target(phrase, sampler.objects[sampler.visible[holding]])
        allowed = ~holding if sampler.unknown is None else sampler.distracts(phrase, sampler.visible)
        near = allowed & concept_index.lacking_at_most_one(np.array(target))
        if near.any() and not sampler.swaps_are_hard:
            return sampler.visible[near]
        shared = np.where(allowed, concept_index.shared_with(np.array(target)), -1)
        return sampler.visible[shared == shared.max()]

    rounds = zip(phrases.tolist(), sampler.objects[targets].tolist(), strict=True)
    return np.array([rng.choice(nearest(tuple(phrase), tuple(target)), count) for phrase, target in rounds])
