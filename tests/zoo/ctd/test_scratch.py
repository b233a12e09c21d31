import pytest

import ctd_jax
from helpers import ALL_REGIMES, plans, settings


def test_the_section_scratch_changes_the_rate_and_batch_of_its_stage_alone():
    planned = plans(
        "thing:adam",
        ALL_REGIMES | {"scratch": {"steps_factor": 3, "rate_factor": 2, "rounds_factor": 0.25, "pool_factor": 3}},
    )
    assert [plan.stage.learning_rate for plan in planned.values()] == pytest.approx([5e-3, 5e-4, 1e-2])
    assert [plan.stage.steps for plan in planned.values()] == [1000, 200, 3600]
    _, compose, scratch = planned.values()
    assert compose.stage.batch is None
    assert (scratch.stage.batch.rounds, scratch.stage.batch.sender_pool) == (32, 384)
    assert scratch.trainer.game.inputs_per_step == compose.trainer.game.inputs_per_step + 256


def test_each_stage_has_its_own_factor_for_the_temperature():
    factors = {f"{stage}.temperature_factor": n for stage, n in (("decompose", 2), ("compose", 3), ("scratch", 5))}
    config = settings("thing:smoke", ALL_REGIMES | {"channel.kind": "gumbel"} | factors)
    assert [stage.temperature_factor for stage in ctd_jax.standard_curriculum(config)] == [2, 3, 5]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("thing", {"regimes": "C/D", "scratch.rounds_factor": 2}, "C/D has 128 rounds a step and pools of 64 and 64"),
        ("thing", {"scratch.pool_factor": 0}, "scratch.pool_factor"),
        ("raven", {"scratch.rate_factor": 2}, "the world raven has no use for it"),
        ("raven", {"compose.temperature_factor": 2}, "the world raven has no use for it"),
    ],
)
def test_a_factor_that_cannot_apply_is_refused(name, changes, cause):
    with pytest.raises(ctd_jax.UserError, match=cause):
        settings(name, changes)
