"""A study is a list of rows, and each row names the cell that holds its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ctd_jax.studies.cells import Cell

PHRASE_LENGTHS = {"thing": 5, "shape": 4, "mnist": 2, "coco": 2}
BASELINE_SEEDS = 2  # Of most cells of Gumbel and quantized in records of revision 1. Today they have five.


@dataclass(frozen=True)
class Row:
    """One regime of one cell. `setting` is what sets it apart within its study, and `paper` its published values."""

    cell: Cell
    regime: str
    setting: str | int = ""
    paper: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Study:
    title: str
    keys: tuple[str, ...]
    rows: tuple[Row, ...]
    setting: str = "setting"


def cell(world: str, channel: str, regime: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    """Returns the cell that holds `regime`. C/D has a cell of its own; the other three share the default run."""
    base = f"{world}-{channel}"
    changes = {"channel.kind": channel, **(changes or {})}
    if regime == "C/D":
        changes["regimes"] = "C/D"
    name = "-".join(part for part in (base, tag, "scratch" if regime == "C/D" else "") if part)
    return Cell(
        name, world, channel, changes, needs="coco" if world == "coco" else "", detailed=name == f"{world}-codebook"
    )


def recomposed(world: str, channel: str, regime: str, tag: str, changes: Mapping[str, Any]) -> Cell:
    """Returns a cell whose changes touch only composite rounds."""
    made = cell(world, channel, regime, tag, {"regimes": "CtD-ZS,CtD", **changes})
    return made if regime == "C/D" else replace(made, borrows=f"{world}-{channel}")
