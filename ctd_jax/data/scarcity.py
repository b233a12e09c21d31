"""Warnings that the data are too few for some score to be trusted. Imports no JAX."""

from collections.abc import Iterator, Sequence

import numpy as np

from ctd_jax.data.advice import listing
from ctd_jax.data.kinds import count_concepts
from ctd_jax.data.partition import Partition
from ctd_jax.data.splits import SPLITS

RARE = 5  # A concept with fewer training objects cannot be told apart from what else they show.
FEW_PHRASES = 10


def scarcity_warnings(concepts: Sequence[str], objects: np.ndarray, splits: Partition) -> Iterator[str]:
    training = splits.shown if splits.homes is None else splits.shown & (splits.homes == 0)
    counts = count_concepts(objects if training.all() else objects[training], len(concepts))
    if rare := [f"{concept} ({count})" for concept, count in zip(concepts, counts, strict=True) if count < RARE]:
        yield f"too rare to learn, with fewer than {RARE} training objects: {listing(rare)}."
    if 0 < (count := len(splits.phrases["test"])) < FEW_PHRASES:
        yield f"only {count} phrases are held out for test, and CBM flatters a language that is scored on so few."
    if splits.homes is None:
        return
    tested = objects[splits.homes == SPLITS.index("test")]
    if untested := np.flatnonzero((count_concepts(tested, len(concepts)) == 0) & (counts >= RARE)).tolist():
        yield f"no test object has {listing(concepts[concept] for concept in untested)}, so the scores leave that out."
