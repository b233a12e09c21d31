"""A seed that fails a stage starts it again, and the others are left alone."""

import numpy as np
import pytest

import tiny
from ctd_jax.reports.cautions import cautions
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import Restart
from ctd_jax.training.state import take
from ctd_jax.zoo.rule_raven import curriculum
from helpers import same, settings, stored


@pytest.mark.slow
def test_only_the_failed_seed_gets_new_weights_and_it_is_counted(registries, tmp_path):
    verdicts, seen = iter([[False, True], [False, True], [False, False]]), []

    def failed(selected, accuracy):
        seen.append((selected.agents, accuracy))
        return np.array(next(verdicts))

    results = tiny.run(tmp_path, tiny.stage(restart=Restart(5, failed)))
    assert results["restarts"] == {"first": [0, 2]} and len({accuracy[0] for _, accuracy in seen}) == 1
    kept = stored(tmp_path, "first")
    assert [same(*take((kept, agents), 0)) for agents, _ in seen] == [True, True, True]
    assert [same(*take((kept, agents), 1)) for agents, _ in seen] == [False, False, True]
    (text,) = (caution.text for caution in cautions(results) if caution.label == "restarted")
    assert "started again in seed 1" in text and "4 starts for 2 seeds" in text


def test_a_raven_pretraining_fails_on_low_accuracy_or_on_unordered_values(monkeypatch):
    monkeypatch.setattr(curriculum, "senders_orders", lambda *_: [0.98, 0.06, 0.9, None])
    rule = curriculum.curriculum(settings("raven"))[0].restart
    assert rule.times == 3 and curriculum.curriculum(settings("raven:paper"))[0].restart is None
    assert rule.failed(Selected, np.array([0.9, 0.85, 0.6, 0.9])).tolist() == [False, True, True, False]
