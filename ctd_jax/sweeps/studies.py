"""A study is one table or figure: a list of rows, each of which names the cell, or run, that holds its numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from matplotlib.figure import Figure

from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Json

Record: TypeAlias = dict[str, Json]  # What a finished cell leaves: its results, and some details of its first seed.
Records: TypeAlias = Mapping[str, Record]  # By the cell's name.
Measure: TypeAlias = Callable[[RunFolder, str], dict[str, list[Json]]]  # From a run and a regime to scores per seed.


@dataclass(frozen=True)
class Cell:
    """A world's config with some keys changed. Tables that ask for the same cell share its run.

    Attributes:
        name: the name of its record and of its run folder.
        world: the name of a shipped config.
        channel: what its rows call its channel.
        changes: dotted keys and their values.
        variant: the config's variant.
        needs: the data folder, `coco` or `mnist`, without which the cell cannot run.
        borrows: the name of a cell that trains the same DECOMPOSE, whose checkpoint spares this one the work.
        detailed: whether the record holds the lexicon, and the code words' cosine similarities in percent. For
            rule-RAVEN it holds Table 6 instead.
        measure: gives the scores that its record adds to each regime's.
    """

    name: str
    world: str
    channel: str
    changes: Mapping[str, Json]
    variant: str = ""
    needs: str = ""
    borrows: str = ""
    detailed: bool = False
    measure: Measure | None = None


class Caveat(NamedTuple):
    """What a reader must know of a row: a `mark` for the row itself, and a `note` for the table's caption."""

    mark: str
    note: str


@dataclass(frozen=True)
class Row:
    """One regime of one cell.

    Attributes:
        cell: the run.
        regime: which of its regimes.
        setting: what sets the row apart within its study.
        paper: its published values, by metric.
        caveat: what a reader must know of it.
    """

    cell: Cell
    regime: str
    setting: str | int = ""
    paper: Mapping[str, float] | None = None
    caveat: Caveat | None = None


@dataclass(frozen=True)
class Study:
    """A table, and perhaps a figure, that `ctd reproduce` writes.

    Attributes:
        title: its heading.
        keys: the metrics in its columns.
        rows: its rows.
        setting: the heading of the rows' settings.
        headings: the headings of the metrics that only this study has.
        plot: draws it on an empty figure, given the records of the finished cells.
        in_summary: whether the study `summary` repeats those of its rows that have published values.
    """

    title: str
    keys: tuple[str, ...]
    rows: tuple[Row, ...]
    setting: str = "setting"
    headings: Mapping[str, str] = field(default_factory=dict)
    plot: Callable[[Figure, "Study", Records], None] | None = None
    in_summary: bool = False


def gather_rows(studies: Mapping[str, Study]) -> list[Row]:
    """Returns the rows of several studies, each with its study's name before its setting.

    Args:
        studies: by their names.
    """
    return [
        replace(row, setting=f"{name} {row.setting}".strip()) for name, study in studies.items() for row in study.rows
    ]
