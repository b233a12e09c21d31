import pytest

import ctd_jax
from ctd_jax.config.systems import system_of
from helpers import ALL_REGIMES, settings


def plans(changes):
    return system_of("thing").experiment(settings("thing:smoke", ALL_REGIMES | changes)).curriculum


def test_the_section_scratch_changes_the_rate_and_batch_of_its_stage_alone():
    own = plans({"scratch": {"rate_factor": 2, "rounds_factor": 0.25, "pool_factor": 3}})
    rates = [plan.hyperparameters.learning_rate[0] for plan in own.values()]
    assert rates == pytest.approx([5e-3, 5e-4, 1e-2])
    assert own["compose"].stage.batch is None
    assert (own["scratch"].stage.batch.rounds, own["scratch"].stage.batch.sender_pool) == (32, 384)
    assert own["scratch"].trainer.images_per_step == own["compose"].trainer.images_per_step + 256


def test_each_stage_multiplies_the_temperature_by_its_own_factor():
    factors = {f"{stage}.temperature_factor": n for stage, n in (("decompose", 2), ("compose", 3), ("scratch", 5))}
    own = plans({"channel.kind": "gumbel", "channel.temperature": 0.5} | factors)
    assert [plan.hyperparameters.temperature.tolist() for plan in own.values()] == [[1, 1], [1.5, 1.5], [2.5, 2.5]]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("thing", {"regimes": "C/D", "scratch.rounds_factor": 2}, "C/D has 256 rounds a step and pools of 128 and 128"),
        ("thing", {"scratch.pool_factor": 0}, "scratch.pool_factor"),
        ("raven", {"scratch.rate_factor": 2}, "the world raven has no use for it"),
        ("raven", {"compose.temperature_factor": 2}, "the world raven has no use for it"),
    ],
)
def test_a_factor_that_cannot_apply_is_refused(name, changes, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        settings(name, changes)
