"""Builds the sampler of one stage and split of a world."""

import dataclasses
import functools
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from ctd_jax.data.kinds import count_concepts, find_rows, number_rows
from ctd_jax.data.splits import SPLITS, Phrases, padded
from ctd_jax.errors import UserError
from ctd_jax.functional.sampler import SCARCE_SHARE, DistractorLists, RoundSampler, Unknown, tries_for
from ctd_jax.games.sampling.concept_index import ConceptIndex
from ctd_jax.games.sampling.partial_phrases import MAX_PHRASES, all_partial_phrases
from ctd_jax.settings import DataSettings
from ctd_jax.worlds.base import World

# The splits whose phrases a sampler may not show. Test samplers show everything.
_WITHHELD = {"train": ("validation", "test"), "validation": ("test",), "test": ()}
MAX_LISTED = 2**26  # Ids in a sampler's lists of partial phrases' targets, or of distractors. Longer lists are thinned.


def make_sampler(
    world: World,
    composite: bool,
    split: str,
    data: DataSettings,
    all_phrases: bool = False,
    parts: list[Phrases] | None = None,
) -> RoundSampler:
    """Builds the sampler of one stage and split.

    Args:
        world: the objects and their phrases.
        composite: whether rounds ask for whole phrases, as in COMPOSE, or for single concepts, as in DECOMPOSE.
        split: `train`, `validation` or `test`.
        data: the config's `data` section.
        all_phrases: also asks for the phrases of the splits before this one.
        parts: the result of `all_partial_phrases`, if the caller has it already.

    Returns:
        A sampler on the host.

    Raises:
        UserError: if the split gives no round, or some phrase has no distractor.
    """
    asked = SPLITS[: SPLITS.index(split) + 1] if all_phrases and world.holds_out else (split,)
    visible = np.flatnonzero(_visibility(world, composite, split, is_strict(world, data))).astype(np.int32)
    concepts = world.objects if len(visible) == len(world.objects) else world.objects[visible]
    if composite:
        phrases = np.concatenate([world.phrases[name] for name in asked])
        phrase_ids = find_rows(concepts, padded(phrases, concepts.shape[1]))[:, None]
    else:
        phrases, phrase_ids = np.arange(len(world.concepts), dtype=np.int32)[:, None], concepts
    members, counts = _grouped(phrase_ids, len(phrases))
    unknown = None if composite else world.unknown
    kept = counts > 0
    if unknown is not None or (split != "train" and not composite):  # A concept with no distractor is not asked for.
        kept &= counts + _unknown_counts(unknown, visible) < len(visible)
    sampler = RoundSampler(
        objects=world.objects,
        visible=visible,
        phrases=phrases[kept],
        members=visible[members],
        starts=_starts(counts)[kept],
        counts=counts[kept],
        composite=composite,
        mirror_distractors=data.mirror_distractors or world.swaps_are_hard,
        swaps_are_hard=world.swaps_are_hard,
        objects_are_images=world.homes is not None,
        unknown=unknown,
    )
    if len(sampler.phrases) == 0:
        raise UserError(f"The {len(visible)} objects of the {split} split give no {sampler.kind} round; add more data.")
    if composite and data.mixed_lengths:
        shorter = parts or all_partial_phrases(world.phrases, data.seed)
        sampler = _with_partial_phrases(
            sampler,
            ConceptIndex(concepts),
            [np.concatenate([of_length[name] for name in asked]) for of_length in shorter],
        )
    return _with_scarce_distractors(sampler, concepts, world, split)


def make_samplers(world: World, composite: bool, splits: Iterable[str], data: DataSettings) -> dict[str, RoundSampler]:
    """Calls `make_sampler` for each split. Splits that show the same objects share a single-concept sampler."""
    if composite:
        parts = all_partial_phrases(world.phrases, data.seed) if data.mixed_lengths else None
        return {split: make_sampler(world, True, split, data, parts=parts) for split in dict.fromkeys(splits)}
    if world.homes is None and not is_strict(world, data):
        return dict.fromkeys(splits, make_sampler(world, False, "train", data))
    return {split: make_sampler(world, False, split, data) for split in dict.fromkeys(splits)}


def is_strict(world: World, data: DataSettings) -> bool:
    """Tells whether held-out combinations are withheld from DECOMPOSE too."""
    return data.strict_holdout or not world.paper_protocol


def shown_in_decompose(world: World, data: DataSettings) -> np.ndarray:
    """Marks the objects that DECOMPOSE trains on."""
    return _visibility(world, False, "train", is_strict(world, data))


def by_power_law(sampler: RoundSampler, exponent: float) -> RoundSampler:
    """Returns a sampler that asks for its r-th phrase with a probability proportional to `r ** -exponent`."""
    weights = np.arange(1.0, len(sampler.phrases) + 1) ** -exponent
    return dataclasses.replace(sampler, bounds=(weights.cumsum() / weights.sum())[:-1].astype(np.float32))


def _visibility(world: World, composite: bool, split: str, strict_holdout: bool) -> np.ndarray:
    visible = np.full(len(world.objects), True) & (world.in_compose if composite else world.in_decompose)
    if world.homes is not None:
        visible &= world.homes == SPLITS.index(split)
    if (composite or strict_holdout) and world.holds_out and _WITHHELD[split]:
        visible &= ~withheld_from(split, world)
    return visible


def withheld_from(split: str, world: World) -> np.ndarray:
    """Marks the objects that have a phrase of a later split. In a world with roles, the order must match too."""
    phrases = np.concatenate([world.phrases[name] for name in _WITHHELD[split]])
    ordered = world.swaps_are_hard or (world.roles > 1 and phrases.shape[1] == world.objects.shape[1])
    return find_rows(world.objects, phrases) >= 0 if ordered else _holds_any(phrases, world.objects)


def _grouped(group_ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sorts rows into the `count` groups that they name, ignoring -1. Returns the rows and the sizes of the groups."""
    starts = np.arange(0, group_ids.size + 1, group_ids.shape[1], dtype=np.int32)
    membership = sparse.csr_array(
        (np.ones(group_ids.size, bool), group_ids.ravel() + 1, starts), (len(group_ids), count + 1)
    ).tocsc()
    membership.sum_duplicates()
    return membership.indices[membership.indptr[1] :], np.diff(membership.indptr)[1:].astype(np.int32)


def _unknown_counts(unknown: Unknown | None, visible: np.ndarray) -> np.ndarray | int:
    """Returns for each concept how many of these objects may or may not have it."""
    return 0 if unknown is None else unknown.cells[visible].sum(axis=0)[unknown.attribute_of]


def _starts(counts: np.ndarray) -> np.ndarray:
    return counts.cumsum(dtype=np.int32) - counts


def _thinned(rows: np.ndarray, limit: int) -> np.ndarray:
    return rows if len(rows) <= limit else rows[np.arange(limit) * len(rows) // limit]


def _with_partial_phrases(
    sampler: RoundSampler, concept_index: ConceptIndex, shorter: list[np.ndarray]
) -> RoundSampler:
    """Adds each group of partial phrases, and repeats phrases so that every length is asked for equally often."""
    limit = MAX_LISTED // (MAX_PHRASES * len(shorter))
    groups: list[tuple[np.ndarray, ...]] = [(sampler.phrases, sampler.starts, sampler.counts)]
    members, start = [sampler.members], len(sampler.members)
    for phrases in shorter:
        targets = [sampler.visible[_thinned(np.flatnonzero(concept_index.of(phrase)), limit)] for phrase in phrases]
        counts = np.array(list(map(len, targets)), np.int32)
        if counts.any():
            groups.append(tuple(part[counts > 0] for part in (phrases, start + _starts(counts), counts)))
            members.append(np.concatenate(targets))
            start += len(members[-1])
    size = max(len(group[0]) for group in groups)
    phrases, starts, counts = (
        np.concatenate([part[np.arange(size) % len(part)] for part in parts]) for parts in zip(*groups, strict=True)
    )
    return dataclasses.replace(
        sampler, phrases=phrases, members=np.concatenate(members), starts=starts, counts=counts, mixed=True
    )


def _holds_any(phrases: np.ndarray, objects: np.ndarray) -> np.ndarray:
    if phrases.shape[1] == objects.shape[1]:
        return find_rows(np.sort(objects, axis=1), np.sort(phrases, axis=1)) >= 0
    return functools.reduce(np.logical_or, map(ConceptIndex(objects).of, phrases), np.full(len(objects), False))


def _with_scarce_distractors(sampler: RoundSampler, concepts: np.ndarray, world: World, split: str) -> RoundSampler:
    """Lists the distractors of each phrase that nearly every object has, and refuses a phrase without any."""
    excluded = count_concepts(concepts, len(world.concepts)) + _unknown_counts(sampler.unknown, sampler.visible)
    common = np.append(excluded > (1 - SCARCE_SHARE) * len(concepts), True)
    most_excluded = np.append(excluded, len(concepts))[sampler.phrases].min(axis=1).max() / len(concepts)
    sampler = dataclasses.replace(sampler, tries=tries_for(max(1 - most_excluded, SCARCE_SHARE)))
    common_phrases = np.flatnonzero(common[sampler.phrases].all(axis=1))
    if not len(common_phrases):
        return sampler
    concept_index, limit = ConceptIndex(concepts), max(1, MAX_LISTED // len(common_phrases))
    lists, start = [sampler.visible], len(sampler.visible)
    _, firsts, inverse = np.unique(
        number_rows(sampler.phrases[common_phrases])[0], return_index=True, return_inverse=True
    )
    spans = np.tile(np.array([0, len(concepts)], np.int32), (len(firsts), 1))
    for span, phrase in zip(spans, sampler.phrases[common_phrases[firsts]], strict=True):
        rows = np.flatnonzero(
            ~concept_index.of(phrase) if sampler.unknown is None else sampler.distracts(phrase, sampler.visible)
        )
        if not len(rows):
            raise UserError(
                f"All {len(concepts)} objects of the {split} split are {' '.join(world.names(phrase))}, "
                f"which leaves its {sampler.kind} rounds no distractor; add more data."
            )
        if len(rows) < SCARCE_SHARE * len(concepts):
            lists.append(sampler.visible[_thinned(rows, limit)])
            span[:] = start, len(lists[-1])
            start += len(lists[-1])
    starts, counts = np.zeros(len(sampler.phrases), np.int32), np.full(len(sampler.phrases), len(concepts), np.int32)
    starts[common_phrases], counts[common_phrases] = spans[inverse].T
    return dataclasses.replace(sampler, rivals=DistractorLists(np.concatenate(lists), starts, counts))
