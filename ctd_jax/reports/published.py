"""The papers' figures, from published.csv.

They are by Carmeli, Meir and Belinkov ("CtD: Composition through Decomposition") and, for the world `raven`, by Guo et
al. ("Emergent Communication for Rules Reasoning"). The source `li-bowling` is Li and Bowling ("Ease-of-Teaching and
Language Structure from Emergent Communication"). `mu-goodman` is "Emergent Communication of Generalizations", and
`auersperger-pecina` is "Defending Compositionality in Emergent Languages".
"""

import csv
import functools
import importlib.resources
from collections.abc import Iterable, Mapping
from typing import Any

from ctd_jax.config.systems import system_of

LABELS = ("source", "world", "channel", "regime", "setting")


@functools.cache
def _rows() -> dict[tuple[str, ...], dict[str, float]]:
    lines = (importlib.resources.files(__package__) / "published.csv").read_text("utf-8").splitlines()
    return {
        tuple(row[label] for label in LABELS): {k: float(v) for k, v in row.items() if v and k not in LABELS}
        for row in csv.DictReader(lines)
    }


def published(source: str, world: str, channel: str, regime: str, setting: str = "") -> dict[str, float]:
    """Returns one row of the paper under our result keys; it is empty if the paper has none."""
    return _rows().get((source, world, channel, regime, setting), {})


def first_published(rows: Iterable[tuple[str, ...]]) -> dict[str, float]:
    """Returns the first of these rows that the paper has."""
    return next((row for labels in rows if (row := published(*labels))), {})


def counterpart_of(results: Mapping[str, Any], regime: str) -> dict[str, float]:
    """Returns the published row for a regime of a run, which is empty if there is none."""
    return first_published(system_of(results["config"]["world"]).published_rows(results, regime))
