"""Where senders misname single pictures, and which labels they dispute. A run keeps this for its report."""

import collections
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctd_jax.data.concepts import VALUE, Attribute
from ctd_jax.metrics.glossary import named
from ctd_jax.worlds import Observations, World
from ctd_jax.zoo.ctd.gallery import CONFUSIONS, Exhibits

EXAMPLES, DISPUTES = 6, 12
ABSENT = -1  # Stands for the other side of a tag that was missed, or was said and is not there.


class Reading(NamedTuple):
    """Pictures with their splits and `[pictures, concepts]` labels, and each seed's confidences in those concepts."""

    seen: Observations
    splits: np.ndarray
    labels: np.ndarray
    confidences: list[np.ndarray]


def find_failures(world: World, attributes: Sequence[Attribute], reading: Reading, split: str) -> dict[str, Any]:
    """Counts are summed over the seeds, on the scored `split`. Labels are disputed in any split."""
    scored, exhibits = np.flatnonzero(reading.splits == split), Exhibits(world)
    labels, names = reading.labels[scored], (*world.concepts, None)

    def shown(row: int) -> dict[str, Any]:
        return exhibits.add(Observations(*(part[row] for part in reading.seen)))

    right, confused = np.zeros(len(world.concepts), int), collections.defaultdict(list)
    for confidences in reading.confidences:
        marks = named(confidences[scored], attributes)
        right += (marks & (labels == 1)).sum(axis=0)
        for row, label, said in _mistakes(marks, labels, attributes):
            confused[label, said].append(int(scored[row]))
    confusions = [
        {"label": names[label], "said": names[said], "count": len(rows)}
        | {"objects": [shown(row) for row, _ in collections.Counter(rows).most_common(EXAMPLES)]}
        for (label, said), rows in sorted(confused.items(), key=lambda pair: -len(pair[1]))[:CONFUSIONS]
    ]
    disputed = [
        {"object": shown(row), "split": str(reading.splits[row]), "label": names[label], "said": names[said]}
        | {"confidence": round(confidence, 4)}
        for confidence, row, label, said in _disputes(reading, attributes)
    ]
    exhibits.draw()
    asked = len(reading.confidences) * (labels == 1).sum(axis=0)
    counts = {name: [int(right[n]), int(asked[n])] for n, name in enumerate(world.concepts) if asked[n]}
    chance = float(np.mean(_chances(labels, attributes))) if len(labels) else None
    return {
        "pictures": len(scored),
        "chance": chance,
        "concepts": counts,
        "confusions": confusions,
        "disputed": disputed,
    }


def _mistakes(marks: np.ndarray, labels: np.ndarray, attributes: Sequence[Attribute]) -> Iterator[tuple[int, int, int]]:
    """Yields a picture's row, the concept in its label and the one that was named instead."""
    missed, invented = ~marks & (labels == 1), marks & (labels == 0)
    for _, kind, concepts in attributes:
        for row, place in np.argwhere(missed[:, concepts]).tolist():
            instead = np.flatnonzero(invented[row, concepts]) if kind == VALUE else np.zeros(0, int)
            yield row, concepts[place], concepts[instead[0]] if len(instead) else ABSENT
        for row, place in np.argwhere(invented[:, concepts]).tolist() if kind != VALUE else ():
            yield row, ABSENT, concepts[place]


def _disputes(reading: Reading, attributes: Sequence[Attribute]) -> list[tuple[float, int, int, int]]:
    """Returns the surest contradictions of a label by the seeds' mean confidence, one for each picture."""
    mean = functools.reduce(np.add, reading.confidences) / len(reading.confidences)
    found = [
        (float(1 - mean[row, label] if said == ABSENT else mean[row, said]), row, label, said)
        for row, label, said in _mistakes(named(mean, attributes), reading.labels, attributes)
    ]
    return sorted({one[1]: one for one in sorted(found)}.values(), reverse=True)[:DISPUTES]


def _chances(labels: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
    """Returns for each picture the chance that guessing gets all its known labels right."""
    known = [labels[:, concepts[0]] >= 0 for _, _, concepts in attributes]
    chances = [1 / len(concepts) if kind == VALUE else 0.5 ** len(concepts) for _, kind, concepts in attributes]
    return np.where(np.transpose(known), chances, 1).prod(axis=1)
