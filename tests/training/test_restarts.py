"""A seed that fails a stage starts it again, and the others are left alone."""

import dataclasses

import jax
import numpy as np

import ctd_jax
from ctd_jax.reports.cautions import cautions
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Restart
from ctd_jax.zoo.rule_raven import curriculum
from helpers import of_seed, same, settings, stored


def test_only_the_failed_seed_gets_new_weights_and_it_is_counted(registries, smoke_run, tmp_path):
    verdicts, seen = iter([[False, True], [False, True], [False, False]]), []

    def failed(selected, accuracy):
        seen.append(accuracy)
        return np.array(next(verdicts))

    def stages(settings):
        return [dataclasses.replace(ctd_jax.standard_curriculum(settings)[0], restart=Restart(5, failed))]

    ctd_jax.CURRICULA["again"] = stages
    results = ctd_jax.run(ctd_jax.load_config("thing:smoke", {"curriculum": "again", "regimes": "D"}), tmp_path)
    assert results["restarts"] == {"decompose": [0, 2]}
    assert of_seed(results, 0)["D"] == of_seed(smoke_run[1], 0)["D"] and len({one[0] for one in seen}) == 1
    ours, first = (stored(folder, "decompose") for folder in (tmp_path, smoke_run[0]))
    assert [same(*jax.tree.map(lambda leaf, row=row: leaf[row], (ours, first))) for row in (0, 1)] == [True, False]
    (text,) = (caution.text for caution in cautions(results) if caution.label == "restarted")
    assert "started again in seed 1" in text and "4 starts for 2 seeds" in text


def test_a_raven_pretraining_fails_on_low_accuracy_or_on_unordered_values(monkeypatch):
    monkeypatch.setattr(curriculum, "senders_orders", lambda *_: [0.98, 0.06, 0.9, None])
    rule = curriculum.curriculum(settings("raven"))[0].restart
    assert rule.times == 3 and curriculum.curriculum(settings("raven:paper"))[0].restart is None
    assert rule.failed(Selected, np.array([0.9, 0.85, 0.6, 0.9])).tolist() == [False, True, True, False]
