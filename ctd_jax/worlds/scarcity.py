"""Warnings that the data are too few for some score to be trusted. Imports no JAX."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from ctd_jax.worlds.advice import listing
from ctd_jax.worlds.kinds import count_concepts, find_rows
from ctd_jax.worlds.splits import SPLITS, Dealt

RARE = 5  # A concept with fewer training objects cannot be told apart from what else they show.
FEW_PHRASES = 10


def scarcities(concepts: Sequence[str], objects: np.ndarray, unknown: np.ndarray, dealt: Dealt) -> Iterator[str]:
    phrases, homes, shown = dealt
    counts = count_concepts(objects if homes is None else objects[(homes == 0) & shown], len(concepts))
    if rare := [f"{concept} ({count})" for concept, count in zip(concepts, counts, strict=True) if count < RARE]:
        yield f"too rare to learn, with fewer than {RARE} training objects: {listing(rare)}."
    if 0 < (count := len(phrases["test"])) < FEW_PHRASES:
        yield f"only {count} phrases are held out for test, and CBM flatters a language that is scored on so few."
    if homes is None:
        return
    if 2 * (trained := int((homes == 0).sum())) < len(homes) and count:
        yield f"only {trained:,} of {len(homes):,} objects are in training. Try another data.seed, or data.split."
    tested = objects[homes == SPLITS.index("test")]
    if untested := np.flatnonzero((count_concepts(tested, len(concepts)) == 0) & (counts >= RARE)).tolist():
        yield f"no test object has {listing(concepts[concept] for concept in untested)}, so the scores leave that out."
    owners = find_rows(tested, phrases["test"])
    if lone := int((np.bincount(owners[owners >= 0]) == 1).sum()):
        yield f"{lone} of {len(phrases['test'])} test phrases have a single object, which both agents then see."
    if count and (partial := int((unknown.any(axis=1) & ~unknown.all(axis=1) & (homes == 0)).sum())):
        yield f"{partial:,} training objects have empty cells, and may show a held-out phrase to DECOMPOSE."


def warn_of_duplicates(contents: Iterable[Hashable], homes: np.ndarray, names: Sequence[str]) -> None:
    firsts: dict[Hashable, int] = {}
    twins = [
        (first, row) for row, own in enumerate(contents) if homes[first := firsts.setdefault(own, row)] != homes[row]
    ]
    if twins:
        one, other = (f"{names[row]} ({SPLITS[homes[row]]})" for row in twins[0])
        logging.getLogger(__name__).warning(
            "warning: %s pictures have a duplicate in another split, which flatters the scores; first %s and %s. "
            "Remove them, or keep them together with data.group.",
            *(f"{len(twins):,}", one, other),
        )
