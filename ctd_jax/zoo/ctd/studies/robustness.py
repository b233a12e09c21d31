"""Whether CtD's words survive noise, resets and a population. See docs/results/other-papers.md."""

from collections.abc import Iterator
from typing import Any

from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.ctd.studies.cells import cell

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


def _robustness() -> Iterator[Row]:
    for condition, changes in CONDITIONS.items():
        for channel, channel_keys in CHANNELS.items():
            made = Cell(f"values-{channel}-{condition}", "values", channel, channel_keys | changes, "robustness")
            yield Row(made, "CtD", condition)


STUDIES = {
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
