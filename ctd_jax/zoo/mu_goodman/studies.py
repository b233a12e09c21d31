"""Logical concepts, with our agents and with Mu and Goodman's. docs/results/logical-concepts.md has the protocol."""

from ctd_jax.reports.published import published
from ctd_jax.sweeps.pictures import every_seed
from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.mu_goodman.settings import WORLD

OURS = Cell("concepts", WORLD, "connectives", {})
RANDOM = Cell(
    "concepts-random-start", WORLD, "connectives", {"concepts.start": "random", "regimes": "CtD"}, borrows=OURS.name
)
THEIRS = Cell("concepts-gumbel", WORLD, "gumbel", {}, "gumbel")
SETTINGS = (
    (OURS, "CtD", "CtD, unseen formulas"),
    (OURS, "CtD-seen", "CtD, seen formulas"),
    (OURS, "Given", "Given operations, unseen"),
    (RANDOM, "CtD", "CtD from random tables, unseen"),
    (OURS, "CtD-ZS", "Conjunctions alone, unseen"),
    (THEIRS, "Gumbel", "Gumbel, unseen"),
    (THEIRS, "Gumbel-seen", "Gumbel, seen"),
    (OURS, "CtD-3", "CtD, three literals"),
    (OURS, "Given-3", "Given operations, three literals"),
    (THEIRS, "Gumbel-3", "Gumbel, three literals"),
)

STUDIES = {
    "logical-concepts": Study(
        "Mu and Goodman (2021): concepts with and, or and not",
        ("acc_binary", "ami", "equivalent"),
        tuple(
            Row(cell, regime, name, published("mu-goodman", WORLD, cell.channel, regime))
            for cell, regime, name in SETTINGS
        ),
        "agents",
        {"acc_binary": "pictures judged rightly", "equivalent": "equivalent messages"},
        every_seed,
    )
}
