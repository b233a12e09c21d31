"""A study is a list of rows, and each row names the cell that holds its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ctd_jax.studies.cells import Cell
from ctd_jax.zoo.ctd.system import EASIER_RULE, HARDER_RULE

PHRASE_LENGTHS = {"thing": 5, "shape": 4, "mnist": 2, "coco": 2}


@dataclass(frozen=True)
class Row:
    """One regime of one cell. `setting` is what sets it apart within its study, and `paper` its published values."""

    cell: Cell
    regime: str
    setting: str | int = ""
    paper: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if self.has_easier_rule:
            object.__setattr__(self, "paper", None)

    @property
    def has_easier_rule(self) -> bool:
        """Whether it scores MNIST's numbers under an easier protocol than the paper's, whose values it then lacks."""
        rule = {key: self.cell.changes.get(key) for key in EASIER_RULE}
        return self.regime != "D" and rule == EASIER_RULE


@dataclass(frozen=True)
class Study:
    title: str
    keys: tuple[str, ...]
    rows: tuple[Row, ...]
    setting: str = "setting"


def cell(world: str, channel: str, regime: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    """Returns the cell that holds `regime`. C/D has a cell of its own; the other three share a run.

    A cell of MNIST has the easier rule for mirror images, unless `changes` say otherwise.
    """
    base = f"{world}-{channel}"
    changes = {"channel.kind": channel, **(EASIER_RULE if world == "mnist" else {}), **(changes or {})}
    if regime == "C/D":
        changes["regimes"] = "C/D"
    name = "-".join(part for part in (base, tag, "scratch" if regime == "C/D" else "") if part)
    return Cell(
        name, world, channel, changes, needs="coco" if world == "coco" else "", detailed=name == f"{world}-codebook"
    )


def default_cell(world: str, regime: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    """Is `cell` for the codebook under a world's default protocol, which on MNIST is the harder rule."""
    if world != "mnist":
        return cell(world, "codebook", regime, tag, changes)
    return cell(world, "codebook", regime, f"harder-{tag}".rstrip("-"), {**HARDER_RULE, **(changes or {})})


def recomposed(world: str, channel: str, regime: str, tag: str, changes: Mapping[str, Any]) -> Cell:
    """Returns a cell whose changes touch only composite rounds."""
    made = cell(world, channel, regime, tag, {"regimes": "CtD-ZS,CtD", **changes})
    return made if regime == "C/D" else replace(made, borrows=f"{world}-{channel}")
