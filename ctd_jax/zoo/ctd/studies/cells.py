"""The cells that CtD's studies share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ctd_jax.sweeps.studies import Caveat, Cell, Row, Study
from ctd_jax.zoo.ctd.system import EASIER_RULE, HARDER_RULE

CHANNELS = ("gumbel", "quantized", "codebook")
PHRASE_LENGTHS = {"thing": 5, "shape": 4, "mnist": 2, "coco": 2}
WITH_MUON = ("thing", "shape", "mnist")  # Most studies keep to the variant `adam` of these.
EASIER = Caveat(
    "easier rule",
    "Under MNIST's easier rule, 73 is no distractor for 37 and shares its split (`data.mirror_distractors` and "
    "`data.split_mirrors` are off). The paper's values do not apply to it.",
)


def with_easier_rule_marked(study: Study) -> Study:
    """Marks the rows that score MNIST's numbers under an easier rule than the paper's, and drops its values from them.

    Args:
        study: any of CtD's.
    """

    def marked(row: Row) -> Row:
        is_easier = row.regime != "D" and EASIER_RULE.items() <= row.cell.changes.items()
        return replace(row, paper=None, caveat=EASIER) if is_easier else row

    return replace(study, rows=tuple(map(marked, study.rows)))


def cell(world: str, channel: str, regime: str, tag: str = "", changes: Mapping[str, Any] | None = None) -> Cell:
    """Returns the cell that holds `regime`, under Adam. C/D has a cell of its own; the other three share a run.

    Args:
        world: the name of a shipped config.
        channel: the value of `channel.kind`.
        regime: a regime that the cell must score.
        tag: sets its name apart from that of the cell without `changes`.
        changes: dotted keys and their values. MNIST has the easier rule for mirror images, unless they say otherwise.
    """
    base = f"{world}-{channel}"
    changes = {"channel.kind": channel, **(EASIER_RULE if world == "mnist" else {}), **(changes or {})}
    if regime == "C/D":
        changes["regimes"] = "C/D"
    name = "-".join(part for part in (base, tag, "scratch" if regime == "C/D" else "") if part)
    variant, needs = "adam" * (world in WITH_MUON), "coco" * (world == "coco")
    return Cell(name, world, channel, changes, variant, needs, detailed=name == f"{world}-codebook")


def default_cell(
    world: str, regime: str, tag: str = "", changes: Mapping[str, Any] | None = None, channel: str = "codebook"
) -> Cell:
    """Is `cell` with a world's default recipe and its default protocol, which on MNIST is the harder rule."""
    if world not in WITH_MUON:
        return cell(world, channel, regime, tag, changes)
    rule = HARDER_RULE if world == "mnist" else {}
    return replace(cell(world, channel, regime, f"default-{tag}".rstrip("-"), rule | dict(changes or {})), variant="")


def adam_cell(world: str, regime: str) -> Cell:
    """Is `cell` for the codebook under a world's default protocol."""
    return cell(world, "codebook", regime, *(("harder", HARDER_RULE) if world == "mnist" else ()))


def recomposed(world: str, channel: str, regime: str, tag: str, changes: Mapping[str, Any]) -> Cell:
    """Is `cell` for changes that touch only composite rounds, so that it borrows the plain cell's DECOMPOSE."""
    made = cell(world, channel, regime, tag, {"regimes": "CtD-ZS,CtD", **changes})
    return made if regime == "C/D" else replace(made, borrows=f"{world}-{channel}")
