"""The studies of the parts that the paper describes and gives no table for, and of what COMPOSE adds to zero-shot."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ctd_jax.config import LONGER_COMPOSE, REINFORCE_ON_PICTURES
from ctd_jax.sweeps.studies import Row, Study
from ctd_jax.zoo.ctd.studies.cells import cell, recomposed

PARTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "plain": ("codebook", "", {}),
    "EMA": ("codebook", "ema", {"channel.ema": True}),
    "RECON": ("codebook", "recon", {"game.kind": "recon"}),
    "REINFORCE": ("reinforce", "", {}),
    "continuous": ("continuous", "", {}),
}


def _parts() -> Iterator[Row]:
    wide = {"270 inputs": ("codebook", "wide", {"data.wide_input": True})}
    on_pictures = {"REINFORCE": ("reinforce", "thing-recipe", REINFORCE_ON_PICTURES)}
    for world, further in (("thing", wide), ("shape", on_pictures), ("mnist", on_pictures)):
        for setting, (channel, tag, changes) in (PARTS | further).items():
            for regime in ("D", "CtD-ZS", "CtD"):
                yield Row(cell(world, channel, regime, tag, changes), regime, setting)


def _composing() -> Iterator[Row]:
    """Zero-shot leaves room on QRC, under RECON, on SHAPE's unseen objects, after blanks, and with one target."""
    settings: tuple[tuple[str, str, str, dict[str, Any]], ...] = (
        *((world, "plain", "", {}) for world in ("thing", "shape", "mnist", "qrc")),
        ("thing", "two targets", "two-targets", {"decompose.targets": 2}),
        ("thing", "RECON", "recon", {"game.kind": "recon"}),
        ("shape", "strict holdout", "strict", {"data.strict_holdout": True}),
        ("mnist", "digit and blank", "blank", {"data.blank_digit": True}),
    )
    for world, setting, tag, changes in settings:
        made = cell(world, "codebook", "CtD", tag, changes)
        yield from (Row(made, regime, setting) for regime in ("CtD-ZS", "CtD"))
        if tag == "blank":
            longer = recomposed(world, "codebook", "CtD", "blank-longer", changes | LONGER_COMPOSE)
            yield Row(replace(longer, borrows=made.name), "CtD", f"{setting}, longer COMPOSE")
    for world in ("shape", "mnist"):
        single = recomposed(world, "codebook", "CtD", "compose-targets-1", {"compose.targets": 1})
        yield from (Row(single, regime, "one target in COMPOSE") for regime in ("CtD-ZS", "CtD"))


_SCORES = ("acc", "acc_hard", "cbm", "exact")
STUDIES = {
    "parts": Study("Other channels, games and inputs", _SCORES, tuple(_parts()), "part"),
    "compose": Study(
        "What COMPOSE adds to zero-shot",
        (*_SCORES, "kept_start"),
        tuple(_composing()),
        "recipe",
        {"kept_start": "seeds that kept step 0"},
    ),
}
