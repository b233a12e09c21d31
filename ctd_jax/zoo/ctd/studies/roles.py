"""The studies of `channel.roles`, each beside a bag of words at the same budget."""

from collections.abc import Iterator

from ctd_jax.reports.scores import NAMES
from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.ctd.studies.numbers import further_numbers

BAG = {"channel.roles": False}
LANGUAGES = {
    "roles": {},
    "twenty words": BAG | {"data.concept_per_place": True, "agents.positions": True},
    "bag": BAG | {"channel.repeats": True},
}


def _numbers() -> Iterator[Row]:
    for digits, needs in (("5,000", ""), ("70,000", "mnist")):
        for language, changes in LANGUAGES.items():
            name = f"mnist-ordered-{language.replace(' ', '-')}" + "-full" * bool(needs)
            made = Cell(
                name, "mnist", "codebook", {"regimes": "CtD", **changes}, "ordered", needs, measure=further_numbers
            )
            if not (needs and language == "bag"):
                yield Row(made, "CtD", f"{language}, {digits} digits")


def _relations() -> Iterator[Row]:
    for language, changes in (("roles", {}), ("bag", BAG)):
        yield Row(Cell(f"relations-{language}", "relations", "codebook", changes), "CtD", language)


_ORDER = ("acc", "acc_hard", "exact", "exact_ordered")
_HEADINGS = {"posdis_100": "posdis, all 100"} | {f"{key}_1000": f"{NAMES[key]}, three digits" for key in _ORDER}
STUDIES = {
    "roles": Study(
        "Roles on MNIST, with mirrors as distractors",
        (*_ORDER, "posdis_100", "acc_1000", "acc_hard_1000", "exact_ordered_1000"),
        tuple(_numbers()),
        "language",
        _HEADINGS,
    ),
    "relations": Study("Two shapes in a relation, on held-out bindings", _ORDER, tuple(_relations()), "language"),
}
