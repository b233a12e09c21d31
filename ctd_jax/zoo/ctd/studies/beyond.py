"""The studies of our additions to the codebook, each beside plain CtD at the same budget."""

from collections.abc import Iterator
from dataclasses import replace

from ctd_jax.sweeps.studies import Row, Study
from ctd_jax.zoo.ctd.studies.cells import PHRASE_LENGTHS, cell, recomposed

REGIMES = ("D", "CtD-ZS", "CtD")
CONCEPTS = {"thing": 50, "mnist": 10, "shape": 17}
BY_LENGTH = ("acc", "exact", *(f"exact_length_{length}" for length in range(1, 6)))
HEADINGS = {"live_words": "live words", "exact_repeated": "exact on doubles"}
HEADINGS |= {f"exact_length_{length}": f"exact at {length}" for length in range(1, 6)}


def _repeats() -> Iterator[Row]:
    for setting, repeats in (("plain", False), ("repeats", True)):
        changes = {"regimes": "CtD-ZS", "evaluation.all_phrases": True, "channel.repeats": repeats}
        made = cell("mnist", "codebook", "CtD-ZS", f"full-all-{setting}", changes)
        yield Row(replace(made, variant="full", needs="mnist", borrows="mnist-codebook-full"), "CtD-ZS", setting)


def _lengths() -> Iterator[Row]:
    """No training lets a fixed length be exact on the other lengths' phrases, so those rows are zero-shot."""
    for world in ("thing", "shape"):
        changes = {"data.mixed_lengths": True, "channel.adaptive_length": True}
        for regime in REGIMES[1:]:
            yield Row(recomposed(world, "codebook", regime, "mixed", changes), regime, "adaptive")
        for length in range(1, PHRASE_LENGTHS[world] + 1):
            fixed = {"regimes": "CtD-ZS", "data.mixed_lengths": True, "channel.message_length": length}
            yield Row(recomposed(world, "codebook", "CtD-ZS", f"mixed-{length}", fixed), "CtD-ZS", length)


def _vocabulary() -> Iterator[Row]:
    for world, concepts in CONCEPTS.items():
        for setting, adaptive in (("fixed", False), ("adaptive", True)):
            changes = {"channel.num_words": 2 * concepts, "channel.adaptive_vocabulary": adaptive}
            for regime in REGIMES:
                yield Row(cell(world, "codebook", regime, f"twice-{setting}", changes), regime, setting)


def _indices() -> Iterator[Row]:
    for world in ("thing", "mnist"):
        for regime in REGIMES:
            yield Row(cell(world, "codebook", regime), regime, "vectors")
            yield Row(cell(world, "codebook", regime, "indices", {"channel.send_indices": True}), regime, "indices")
    for regime in REGIMES:
        made = replace(cell("thing", "codebook", regime, "indices-checked"), variant="indices")
        yield Row(made, regime, "indices, self-check")


def _open() -> Iterator[Row]:
    for world in ("thing", "shape"):
        for regime in REGIMES:
            yield Row(replace(cell(world, "codebook", regime, "open"), variant="open"), regime)


STUDIES = {
    "repeats": Study(
        "Repeated words: zero-shot on all 100 phrases of full MNIST",
        ("acc", "acc_hard", "cbm", "exact", "exact_repeated"),
        tuple(_repeats()),
        "sender",
        HEADINGS,
    ),
    "lengths": Study("Variable length, on phrases of every length", BY_LENGTH, tuple(_lengths()), "length", HEADINGS),
    "vocabulary": Study(
        "Twice as many words as concepts",
        ("live_words", "num_words", "acc", "cbm", "exact"),
        tuple(_vocabulary()),
        "vocabulary",
        HEADINGS,
    ),
    "indices": Study("Messages of indices", ("acc", "acc_hard", "cbm", "exact"), tuple(_indices()), "message"),
    "open": Study(
        "All four additions, with phrases of every length",
        ("live_words", *BY_LENGTH),
        tuple(_open()),
        headings=HEADINGS,
    ),
}
