"""Three experiments on the game of Chaabouni et al., as variants of the config `values`. See docs/results/."""

from collections.abc import Iterator

import numpy as np

from ctd_jax.reports.published import published
from ctd_jax.sweeps.measures import Curves, Scores, Transcript, each_seed, language_of, spearman
from ctd_jax.sweeps.pictures import every_seed
from ctd_jax.sweeps.studies import Cell, Row, Study

WORLD = "values"
STEPS_TO_FIT = {10: 2500, 20: 4000, 40: 8000}  # By the number of values of each of two attributes.


def training_fit(transcript: Transcript, curves: Curves) -> Scores:
    """Returns `fit`, the share of the last training rounds that were rebuilt.

    Args:
        transcript: one seed's scored rounds.
        curves: that seed's last row of curves.
    """
    return {"fit": curves.get("train_rebuilt")}


def length_by_frequency(transcript: Transcript, curves: Curves) -> Scores:
    """Returns how the length of an input's message goes with its frequency, and `fit`.

    `length_excess` is the mean length in use, less what it would be if the messages were given to the inputs at random.

    Args:
        transcript: one seed's scored rounds. An input's value is its rank, from 0 for the most frequent.
        curves: that seed's last row of curves.
    """
    language = language_of(transcript)
    by_rank = sorted((int(phrase[0].partition("=")[2]), len(message)) for phrase, message in language.items())
    ranks, lengths = np.array(by_rank).T
    return {
        "length_excess": float(np.average(lengths, weights=1 / (1 + ranks)) - lengths.mean()),
        "length_correlation": spearman(-ranks, lengths),
    } | training_fit(transcript, curves)


def _generalisation() -> Iterator[Row]:
    """CtD plays the same game on the same split, and no stage of it sees a held-out combination."""
    for size, steps in STEPS_TO_FIT.items():
        data = {"data.values": f"{size},{size}", "data.held_out": 0.1}
        theirs = data | {"decompose.steps": steps}
        made = Cell(
            f"values-{size}-reinforce", WORLD, "reinforce", theirs, "generalisation", measure=each_seed(training_fit)
        )
        yield Row(made, "C/D", size * size)
        ours = data | {"game.kind": "attributes", "game.distractors": 4, "data.strict_holdout": True}
        for regime in ("CtD-ZS", "CtD"):
            yield Row(Cell(f"values-{size}-codebook", WORLD, "codebook", ours), regime, size * size)


def _zipf() -> Iterator[Row]:
    """With a cost and the usual entropy bonus, senders fall silent about rare inputs before they have named them."""
    for cost, changes in (("0", {}), ("0.25", {"channel.length_cost": 0.25, "channel.entropy_bonus": 1.0})):
        name = "values-zipf" + "-cost" * bool(changes)
        yield Row(Cell(name, WORLD, "reinforce", changes, "zipf", measure=each_seed(length_by_frequency)), "C/D", cost)


def _out_of_distribution() -> Iterator[Row]:
    """C/D is the control: the same codebook and steps, and no DECOMPOSE."""
    ours = Cell("values-out-of-distribution", WORLD, "codebook", {"regimes": "CtD-ZS,CtD,C/D"}, "out-of-distribution")
    theirs = published("auersperger-pecina", WORLD, "", "")
    for regime, name in {"CtD": "CtD", "CtD-ZS": "After DECOMPOSE alone", "C/D": "Without DECOMPOSE"}.items():
        yield Row(ours, regime, name, theirs if regime == "CtD" else None)


STUDIES = {
    "out-of-distribution": Study(
        "Auersperger and Pecina (2022): pairs with a value that training hardly shows",
        ("acc_rebuilt", "exact"),
        tuple(_out_of_distribution()),
        "agents",
        {"acc_rebuilt": "both values named", "exact": "exact messages"},
        every_seed,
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
        {"length_excess": "length above chance", "length_correlation": "frequency against length"},
    ),
}
