"""Experiments that other systems published, and our own on robustness. docs/populations.md has the protocols."""

from collections.abc import Iterator

from ctd_jax.reports.published import published
from ctd_jax.studies.cells import Cell
from ctd_jax.studies.rows import Row, Study

WORLD = "values"


def _ease_of_teaching() -> Iterator[Row]:
    for setting, every in (("resets", 6000), ("no resets", 0)):
        name, changes = f"values-li-bowling-{setting.replace(' ', '-')}", {"population.reset_every": every}
        made = Cell(name, WORLD, "reinforce", changes, "li-bowling", measures="ease-of-teaching")
        yield Row(made, "C/D", setting, published("li-bowling", WORLD, "reinforce", "C/D", setting))


PEERS = {
    "ease-of-teaching": Study(
        "Li and Bowling (2019): a sender whose receiver is replaced every 6,000 steps",
        ("topsim_theirs", "success", "topsim", "acc", "num_messages"),
        tuple(_ease_of_teaching()),
        "receiver",
    ),
}
