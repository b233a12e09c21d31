import json

import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.reports.spread import format_spread
from ctd_jax.zoo.li_bowling.studies import ease_of_teaching


def test_what_the_paper_measures():
    phrases = [[f"a1={one}", f"a2={other}"] for one in range(2) for other in range(2)]
    rounds = [
        {"phrase": phrase, "message": message}
        for phrase, message in zip(phrases, ([0, 0], [0, 1], [1, 0], [0, 1]), strict=True)
    ]
    unshared, edits = np.array([0] * 4 + [1] * 8 + [2] * 4), np.array([0] * 4 + [1, 1, 0, 2] * 2 + [1, 2] * 2)
    ranks = [np.array(middles)[values] for middles, values in (([2.5, 8.5, 14.5], unshared), ([3.5, 9.5, 14.5], edits))]
    found = ease_of_teaching(3 * rounds, {"train_task_loss": 0.25})
    assert found.pop("topsim_distinct") == pytest.approx(
        np.corrcoef([2.5] * 4 + [5.5] * 2, [3, 3, 1, 5.5, 3, 5.5])[0, 1]
    )
    assert found == pytest.approx({"topsim_theirs": np.corrcoef(*ranks)[0, 1], "success": 0.75})


@pytest.mark.slow
def test_a_published_experiment_is_recorded_with_its_own_measures_beside_theirs(tmp_path):
    assert main(["reproduce", "ease-of-teaching", "--quick", f"--out={tmp_path}"]) == 0
    scores = json.loads((tmp_path / "cells" / "values-li-bowling-resets.json").read_text())["regimes"]["C/D"]
    assert scores["success"] == pytest.approx([0.2, 0.2], abs=0.05)  # After 50 steps, a guess among five.
    assert f"| {format_spread(scores['topsim_theirs'])} [0.59] |" in (tmp_path / "ease-of-teaching.md").read_text(
        "utf-8"
    )
    with pytest.raises(ctd_jax.UserError, match="takes no pupil"):
        ctd_jax.teach(tmp_path / "runs" / "values-li-bowling-resets")
