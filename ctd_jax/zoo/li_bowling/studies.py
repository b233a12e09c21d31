"""The experiment of Li and Bowling (2019) on ease of teaching. See docs/results/other-papers.md."""

from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ctd_jax import metrics
from ctd_jax.reports.published import published
from ctd_jax.sweeps.measures import Curves, Scores, Transcript, each_seed, language_of, spearman
from ctd_jax.sweeps.studies import Cell, Row, Study

WORLD = "values"


def ease_of_teaching(transcript: Transcript, curves: Curves) -> Scores:
    """Returns the `success` of the last training rounds, and two kinds of topsim.

    `topsim_theirs` takes every ordered pair of objects, each with itself too. `topsim_distinct` is ours with each
    object once. The scored rounds repeat objects, which raises ours to about theirs.

    Args:
        transcript: one seed's scored rounds.
        curves: that seed's last row of curves.
    """
    language = language_of(transcript)
    unshared = [[len(set(one) - set(other)) for other in language] for one in language]
    edits = cdist(list(language.values()), list(language.values()), scorer=Levenshtein.distance)
    lost = curves["train_task_loss"]
    return {
        "topsim_theirs": spearman(np.ravel(unshared), edits.ravel()),
        "topsim_distinct": metrics.score(language.values(), language, shared_concepts=True)["topsim"],
        "success": None if lost is None else 1 - lost,
    }


def _rows() -> Iterator[Row]:
    for setting, every in (("resets", 6000), ("no resets", 0)):
        name, changes = f"values-li-bowling-{setting.replace(' ', '-')}", {"population.reset_every": every}
        made = Cell(name, WORLD, "reinforce", changes, "li-bowling", measure=each_seed(ease_of_teaching))
        yield Row(made, "C/D", setting, published("li-bowling", WORLD, "reinforce", "C/D", setting))


STUDIES = {
    "ease-of-teaching": Study(
        "Li and Bowling (2019): a sender whose receiver is replaced every 6,000 steps",
        ("topsim_theirs", "acc", "success", "topsim_distinct", "num_messages"),
        tuple(_rows()),
        "receiver",
        {
            "topsim_theirs": "their topsim",
            "topsim_distinct": "our topsim, each object once",
            "success": "success in training",
        },
    ),
}
