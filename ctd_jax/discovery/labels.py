"""Picks the few labels that a run may see."""

from collections.abc import Sequence

import numpy as np

from ctd_jax.data.concepts import NO_CONCEPT, Attribute, ConceptIds


def reveal_cells(
    objects: ConceptIds, attributes: Sequence[Attribute], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Reveals a few labels of each concept, and hides the rest.

    Args:
        objects: `[objects, attributes]` concept ids.
        attributes: the concepts of each column.
        count: the most labels to reveal per concept.
        rng: picks them.

    Returns:
        `[objects, attributes]`: the index of a value within its attribute, or -1 where it is hidden.
    """
    known = np.full(objects.shape, -1)
    for column, cells, attribute in zip(known.T, objects.T, attributes, strict=True):
        for value, concept in enumerate(attribute.concepts):
            column[rng.permutation(np.flatnonzero(cells == concept))[:count]] = value
    return known


def reveal_objects(objects: ConceptIds, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the ids of random objects, among which no concept occurs more than `count` times."""
    room, chosen = np.full(objects.max() + 1, count), []
    for row in rng.permutation(len(objects)).tolist():
        concepts, times = np.unique(objects[row][objects[row] != NO_CONCEPT], return_counts=True)
        if len(concepts) and (room[concepts] >= times).all():
            room[concepts] -= times
            chosen.append(row)
    return np.array(chosen, int)
