"""The paper's tables and figures, and our further checks, each as a list of rows that name their cells."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ctd_jax.config import LONGER_COMPOSE
from ctd_jax.reports.published import first_published, published
from ctd_jax.sweeps.studies import Cell, Row, Study
from ctd_jax.zoo.ctd.studies import figures
from ctd_jax.zoo.ctd.studies.cells import CHANNELS, PHRASE_LENGTHS, WITH_MUON, adam_cell, cell, default_cell, recomposed
from ctd_jax.zoo.ctd.system import paper_rows

WORLDS = ("thing", "shape", "mnist", "coco", "qrc")
COMPOSITE = ("CtD-ZS", "CtD", "C/D")
LANGUAGE = ("ami", "posdis", "bosdis", "ci", "cbm", "exact")


def _plain(source: str, worlds: tuple[str, ...], channels: tuple[str, ...], regimes: tuple[str, ...]) -> Iterator[Row]:
    tag, changes = ("diff", {"game.kind": "diff", "training.select_by": "ranking"}) if source == "table5" else ("", {})
    for world in worlds:
        for channel in channels:
            for regime in regimes:
                yield Row(
                    cell(world, channel, regime, tag, changes), regime, "", published(source, world, channel, regime)
                )


def _table2() -> Iterator[Row]:
    for world in ("thing", "shape", "mnist", "qrc"):
        for regime in ("C/D", "CtD-ZS", "CtD"):
            yield Row(default_cell(world, regime), regime, "", published("table2", world, "codebook", regime))
        if world in WITH_MUON:  # The baseline is at its best under one recipe or the other.
            yield Row(adam_cell(world, "C/D"), "C/D", "Adam", published("table2", world, "codebook", "C/D"))


def _strict() -> Iterator[Row]:
    """The paper has no such protocol, so these rows have no published values."""
    for world in ("thing", "shape", "mnist"):
        for regime in ("D", "CtD-ZS", "CtD"):
            yield Row(default_cell(world, regime, "strict", {"data.strict_holdout": True}), regime)


def _table7() -> Iterator[Row]:
    for world in WORLDS:
        single = recomposed(world, "codebook", "CtD", "compose-targets-1", {"compose.targets": 1})
        for targets, made in ((20, cell(world, "codebook", "CtD")), (1, single)):
            yield Row(made, "CtD", targets, published("table7", world, "codebook", "CtD", f"targets={targets}"))


def _codebooks(source: str, sizes: tuple[int, ...]) -> Iterator[Row]:
    for restarts in ("P-CB", "C-CB"):
        for size in sizes:
            changes = {
                "regimes": "D",
                "channel.restarts": restarts,
                "channel.num_words": size,
                "channel.usage_decay": 0.99,
            }
            made = replace(cell("mnist", "codebook", "D", f"{restarts.lower()}-{size}", changes), detailed=True)
            yield Row(
                made, "D", f"{restarts} {size}", published(source, "mnist", "codebook", "D", f"{restarts} {size}")
            )


def _targets(*worlds: str) -> Iterator[Row]:
    """As in the paper, a single target makes the game REF."""
    for world in worlds:
        for channel in CHANNELS:
            for targets in (1, 2, 5, 10):
                changes = {"regimes": "D", "decompose.targets": targets, "game.kind": "ref" if targets == 1 else "mref"}
                yield Row(cell(world, channel, "D", f"targets-{targets}", changes), "D", targets)
            yield Row(cell(world, channel, "D"), "D", 20)


def _lengths(source: str, channels: tuple[str, ...]) -> Iterator[Row]:
    """The codebook is CtD. The recurrent channels are C/D, with an end token, so their length is a limit."""
    for world, phrase_length in PHRASE_LENGTHS.items():
        for channel in channels:
            regime = "CtD" if channel == "codebook" else "C/D"
            for length in range(1, phrase_length + 4):
                changes = {"channel.message_length": length, "channel.end_token": channel != "codebook"}
                made = recomposed(world, channel, regime, f"length-{length}", changes)
                if channel == "codebook" and length == phrase_length:
                    made = cell(world, channel, regime)
                yield Row(made, regime, length, published(source, world, channel, regime, f"length={length}"))


def _mismatch() -> Iterator[Row]:
    blank = cell("mnist", "codebook", "CtD", "blank", {"data.blank_digit": True})
    for setting, made in (("two digits", cell("mnist", "codebook", "CtD")), ("digit and blank", blank)):
        for regime in ("CtD-ZS", "CtD"):
            yield Row(made, regime, setting, published("appendix-c5", "mnist", "codebook", regime, setting))


def _beside_paper(made: Cell, regime: str, setting: str = "") -> Row:
    return Row(made, regime, setting, first_published(paper_rows(made.world, "mref", made.channel, regime)))


def _distractors() -> Iterator[Row]:
    """The default lets mirror images distract, and splits the numbers at random. The rest keep mirrors together."""
    mirrors = {"data.mirror_distractors": True}
    for regime in ("D", *COMPOSITE):
        yield _beside_paper(default_cell("mnist", regime), regime, "5,000, the default")
    for regime in ("D", *COMPOSITE):
        yield _beside_paper(cell("mnist", "codebook", regime), regime, "5,000 digits")
    for regime in COMPOSITE:
        yield Row(recomposed("mnist", "codebook", regime, "mirrors", mirrors), regime, "5,000, mirrors distract")
    full = {
        regime: replace(cell("mnist", "codebook", regime, "full"), variant="full", needs="mnist")
        for regime in ("D", *COMPOSITE)
    }
    yield from (_beside_paper(made, regime, "70,000 digits") for regime, made in full.items())
    for regime in ("CtD-ZS", "CtD"):
        made = recomposed("mnist", "codebook", regime, "full-mirrors", mirrors)
        yield Row(
            replace(made, variant="full", needs="mnist", borrows=full["D"].name), regime, "70,000, mirrors distract"
        )


def _check(worlds: tuple[str, ...], tag: str, changes: Mapping[str, Any], variant: str = "") -> Iterator[Row]:
    for world in worlds:
        for regime in ("D", "CtD-ZS", "CtD", "C/D") if variant else ("D", "CtD-ZS", "CtD"):
            made = cell(world, "codebook", regime, tag, changes)
            yield _beside_paper(replace(made, variant=variant or made.variant), regime)


def _published_recipe() -> Iterator[Row]:
    """So early in training, the paper's way to select a state can prefer random weights, whose channel loss is tiny."""
    yield from (replace(row, setting="loss") for row in _check(("thing",), "paper", _TEN_EPOCHS, "paper"))
    for worlds, tag, changes, setting in (
        (("shape", "mnist"), "paper", _AN_HOUR | {"training.select_by": "accuracy"}, "ACC"),
        (("mnist",), "paper-by-loss", _AN_HOUR, "loss"),
    ):
        rows = _check(worlds, tag, changes, "paper")
        yield from (replace(row, setting=setting) for row in rows if row.regime != "C/D")


def _disagreements() -> Iterator[Row]:
    """Changes one part of the fast recipe at a time, where our C/D, and our CtD on QRC, differ from the paper's."""
    yield _beside_paper(cell("thing", "codebook", "C/D"), "C/D", "with Adam")
    unnormalised = {"channel.distance": "l2", "agents.similarity": "dot", "agents.logit_scale": 1.0}
    for tag, changes in (
        ("uncentred", {"agents.centre": False}),
        ("C-CB", {"channel.restarts": "C-CB", "channel.usage_decay": 0.99}),
        ("unnormalised", unnormalised),
    ):
        yield _beside_paper(cell("thing", "codebook", "C/D", tag.lower(), changes), "C/D", tag)
    yield _beside_paper(cell("mnist", "codebook", "C/D"), "C/D", "with Adam")
    yield _beside_paper(cell("mnist", "codebook", "C/D", "loose", {"channel.beta2": 0.25}), "C/D", "beta2 0.25")
    yield _beside_paper(cell("qrc", "codebook", "CtD"), "CtD", "with Adam")
    longer = {"compose.steps": 3000, "compose.learning_rate": 3e-3}
    yield _beside_paper(recomposed("qrc", "codebook", "CtD", "longer", longer), "CtD", "longer COMPOSE")


def _longer_baselines() -> Iterator[Row]:
    """Shows what the baselines gain from more steps than the search offered them."""
    for world in ("thing", "mnist"):
        for channel in CHANNELS[:2]:
            for tag, steps in (("longer", 1000), ("longest", 7500)):
                made = recomposed(world, channel, "CtD", tag, LONGER_COMPOSE | {"compose.steps": steps})
                yield _beside_paper(made, "CtD", f"{steps:,}")


_TEN_EPOCHS = {
    f"{stage}.{key}": n for stage in ("decompose", "compose") for key, n in (("steps", 30_000), ("validations", 10))
}
_AN_HOUR = {"decompose.steps": 1600, "compose.steps": 400, "compose.validations": 2, "decompose.validations": 8}
_AN_HOUR |= {"evaluation.validation_rounds": 200}
_MAIN, _COUNTS = ("acc", *LANGUAGE), ("num_words", "num_messages")
_CHECKS, _CURVES = ("acc", "acc_hard", "cbm", "exact"), ("acc", "ami", "bosdis", "ci", "cbm", "exact")
_THREE = ("D", "C/D", "CtD")

STUDIES = {
    "table2": Study("Table 2: the codebook on composite phrases", _MAIN, tuple(_table2()), "recipe", in_summary=True),
    "table4": Study(
        "Table 4: three channels in the MREF game",
        (*_COUNTS, *_MAIN),
        tuple(_plain("table4", WORLDS, CHANNELS, _THREE)),
        in_summary=True,
    ),
    "table5": Study(
        "Table 5: the DIFF game",
        (*_COUNTS, "acc_binary", *_MAIN),
        tuple(_plain("table5", WORLDS, ("codebook",), _THREE)),
        in_summary=True,
    ),
    "table7": Study(
        "Table 7: one target or twenty in COMPOSE", (*_COUNTS, *_MAIN), tuple(_table7()), "targets", in_summary=True
    ),
    "table8": Study(
        "Table 8: plain and restarted codebooks on MNIST",
        (*_MAIN, "cbm_ambiguous", "cbm_paraphrase"),
        tuple(_codebooks("table8", (10, 15, 20))),
        "codebook",
        in_summary=True,
    ),
    "table9": Study(
        "Table 9: the share of each digit's rounds that use its matched word, first seed",
        tuple(f"share_{digit}" for digit in range(10)),
        tuple(_codebooks("table9", (15, 20))),
        "codebook",
    ),
    "table10": Study(
        "Table 10: message length used", ("message_length",), tuple(_lengths("table10", CHANNELS[:2])), "limit"
    ),
    "figure3": Study(
        "Figure 3: accuracy against CBM",
        ("acc", "cbm"),
        tuple(_plain("table4", WORLDS[:4], CHANNELS, _THREE)),
        plot=figures.accuracy_against_cbm,
    ),
    "figure4": Study(
        "Figure 4: targets in DECOMPOSE, on THING",
        _CURVES,
        tuple(_targets("thing")),
        "targets",
        plot=figures.metrics_against_setting,
    ),
    "figure5": Study(
        "Figure 5: the codebook on SHAPE",
        ("cbm",),
        tuple(_plain("table2", ("shape",), ("codebook",), ("CtD",))),
        plot=figures.codebook,
    ),
    "figure6": Study(
        "Figure 6: the two losses in COMPOSE",
        ("acc", "cbm"),
        tuple(_plain("table2", WORLDS[:2], ("codebook",), _THREE[1:])),
        plot=figures.learning_curves,
    ),
    "figure11": Study(
        "Figure 11: targets in DECOMPOSE, on images",
        _CURVES,
        tuple(_targets("shape", "mnist")),
        "targets",
        plot=figures.metrics_against_setting,
    ),
    "figure12": Study(
        "Figure 12: message length",
        _CURVES,
        tuple(_lengths("figure12", CHANNELS)),
        "length",
        plot=figures.metrics_against_setting,
    ),
    "appendix-c5": Study(
        "Appendix C.5: what DECOMPOSE shows on MNIST", _CHECKS, tuple(_mismatch()), "images", in_summary=True
    ),
    "distractors": Study("MNIST under both distractor rules", _CHECKS, tuple(_distractors()), "data"),
    "more-seeds": Study(
        "THING on seeds 100 to 119",
        _CHECKS,
        tuple(_check(("thing",), "more-seeds", {"first_seed": 100, "num_seeds": 20})),
    ),
    "strict-holdout": Study("Held-out combinations withheld from DECOMPOSE too", _CHECKS, tuple(_strict())),
    "disagreements": Study("What moves the results that differ from the paper's", _CHECKS, tuple(_disagreements())),
    "longer-baselines": Study("CtD baselines, by the length of COMPOSE", _CHECKS, tuple(_longer_baselines()), "steps"),
    "published-recipe": Study(
        "The published recipe: ten epochs a stage on THING, and about an hour in all on images",
        _MAIN,
        tuple(_published_recipe()),
        "selected by",
        plot=figures.accuracy_by_step,
    ),
}
