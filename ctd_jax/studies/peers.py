"""Experiments that other systems published, and our own on robustness. docs/populations.md has the protocols."""

from collections.abc import Iterator
from typing import Any

from ctd_jax.reports.published import published
from ctd_jax.studies.cells import Cell
from ctd_jax.studies.rows import Row, Study, cell

WORLD = "values"
STEPS_TO_FIT = {10: 2500, 20: 4000, 40: 8000}  # By the number of values of each of two attributes.
CONDITIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    "noise": {"channel.noise": 0.1},
    "resets": {"population.reset_every": 150},
    "population": {"population.senders": 3, "population.receivers": 3},
}
CHANNELS: dict[str, dict[str, Any]] = {
    "codebook": {"channel.kind": "codebook"},
    "indices": {"channel.kind": "codebook", "channel.send_indices": True},
    "gumbel": {"channel.kind": "gumbel"},
    "reinforce": {"channel.kind": "reinforce"},
}


def _ease_of_teaching() -> Iterator[Row]:
    for setting, every in (("resets", 6000), ("no resets", 0)):
        name, changes = f"values-li-bowling-{setting.replace(' ', '-')}", {"population.reset_every": every}
        made = Cell(name, WORLD, "reinforce", changes, "li-bowling", measures="ease-of-teaching")
        yield Row(made, "C/D", setting, published("li-bowling", WORLD, "reinforce", "C/D", setting))


def _generalisation() -> Iterator[Row]:
    """CtD plays the same game on the same split, and no stage of it sees a held-out combination."""
    for size, steps in STEPS_TO_FIT.items():
        data = {"data.values": f"{size},{size}", "data.held_out": 0.1}
        theirs = data | {"decompose.steps": steps}
        made = Cell(f"values-{size}-reinforce", WORLD, "reinforce", theirs, "generalisation", measures="generalisation")
        yield Row(made, "C/D", size * size)
        ours = data | {"game.kind": "attributes", "game.distractors": 4, "data.strict_holdout": True}
        for regime in ("CtD-ZS", "CtD"):
            yield Row(Cell(f"values-{size}-codebook", WORLD, "codebook", ours), regime, size * size)


def _zipf() -> Iterator[Row]:
    """With a cost and the usual entropy bonus, senders fall silent about rare inputs before they have named them."""
    for cost, changes in (("0", {}), ("0.25", {"channel.length_cost": 0.25, "channel.entropy_bonus": 1.0})):
        name = "values-zipf" + "-cost" * bool(changes)
        yield Row(Cell(name, WORLD, "reinforce", changes, "zipf", measures="zipf"), "C/D", cost)


def _robustness() -> Iterator[Row]:
    for condition, changes in CONDITIONS.items():
        for channel, own in CHANNELS.items():
            yield Row(
                Cell(f"values-{channel}-{condition}", WORLD, channel, own | changes, "robustness"), "CtD", condition
            )


PEERS = {
    "ease-of-teaching": Study(
        "Li and Bowling (2019): a sender whose receiver is replaced every 6,000 steps",
        ("topsim_theirs", "acc", "success", "topsim_distinct", "num_messages"),
        tuple(_ease_of_teaching()),
        "receiver",
    ),
    "generalisation": Study(
        "Chaabouni et al. (2020): accuracy on held-out objects, as the world grows",
        ("acc_rebuilt", "fit"),
        tuple(_generalisation()),
        "objects",
    ),
    "zipf": Study(
        "Chaabouni et al. (2019): the lengths of frequent inputs' messages",
        ("acc_rebuilt", "message_length", "length_excess", "length_correlation"),
        tuple(_zipf()),
        "length cost",
    ),
    "robustness": Study(
        "Four channels under noise, resets and a population, at one budget",
        ("acc", "acc_hard", "cbm", "exact", "acc_pairs", "alikeness"),
        tuple(_robustness()),
        "condition",
    ),
    "reinforce": Study(
        "REINFORCE on THING, with its own recipe",
        ("acc", "acc_hard", "cbm", "exact"),
        tuple(Row(cell("thing", "reinforce", regime), regime) for regime in ("D", "CtD-ZS", "CtD")),
    ),
}
