"""A cell: one run that the paper's tables and figures draw on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Record = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """A world's config with some keys changed. Tables that ask for the same cell share its run.

    Attributes:
        name: the name of its record and of its run folder.
        changes: dotted keys and their values.
        needs: the data folder, `coco` or `mnist`, without which the cell cannot run.
        borrows: the name of a cell that trains the same DECOMPOSE, whose checkpoint spares this one the work.
        detailed: whether the record holds the lexicon, and the code words' cosine similarities in percent. For
            rule-RAVEN it holds Table 6 instead.
        measures: what its record adds to each regime's scores: `numbers`, or a name in `measures.MEASURES`.
    """

    name: str
    world: str
    channel: str
    changes: Mapping[str, Any]
    variant: str = ""
    needs: str = ""
    borrows: str = ""
    detailed: bool = False
    measures: str = ""
