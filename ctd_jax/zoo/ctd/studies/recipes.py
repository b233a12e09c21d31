"""The default recipes, which have Muon, beside those with Adam and beside the variant `best`."""

from collections.abc import Iterator
from dataclasses import replace

from ctd_jax.reports.published import first_published
from ctd_jax.sweeps.studies import Row, Study
from ctd_jax.zoo.ctd.studies.cells import WITH_MUON, adam_cell, default_cell
from ctd_jax.zoo.ctd.system import paper_rows

REGIMES = ("D", "CtD-ZS", "CtD", "C/D")
# With their numbers of seeds. The search kept Adam for the others.
LSTMS_WITH_MUON = {("mnist", "gumbel"): 5, ("shape", "gumbel"): 2, ("shape", "quantized"): 2}


def _optimisers() -> Iterator[Row]:
    for world in WITH_MUON:
        for setting, make in (("Muon", default_cell), ("Adam", adam_cell)):
            yield from (Row(make(world, regime), regime, setting) for regime in REGIMES)
    for (world, channel), seeds in LSTMS_WITH_MUON.items():
        for regime in ("D", "CtD", "C/D"):
            paper = first_published(paper_rows(world, "mref", channel, regime))
            yield Row(default_cell(world, regime, "", {"num_seeds": seeds}, channel), regime, "Muon", paper)


def _best() -> Iterator[Row]:
    strict = {"data.strict_holdout": True}
    for world, tag, changes in (*((world, "", {}) for world in WITH_MUON), ("shape", "strict", strict)):
        default = default_cell(world, "CtD", tag, changes)
        best = replace(default, name=default.name.replace("default", "best"), variant="best")
        for name, made in (("default", default), ("best", best)):
            yield from (Row(made, regime, name + ", strict holdout" * bool(tag)) for regime in REGIMES[:3])


_SCORES = ("acc", "acc_hard", "cbm", "exact")
STUDIES = {
    "optimisers": Study("The default recipes beside those with Adam", _SCORES, tuple(_optimisers()), "optimiser"),
    "best": Study("The variant best beside the default", (*_SCORES, "single_acc"), tuple(_best()), "recipe"),
}
