"""Loss terms, logged values and callbacks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ctd_jax
import tiny
from ctd_jax import UserError
from helpers import Steps, outputs, same, stored


def test_a_loss_term_trains_and_logged_values_reach_the_curves():
    class Mine(ctd_jax.Extension):
        def losses(self, step):
            return {"pull": 100 * (step.owners.receiver.params["layer"]["bias"] - 1) ** 2}

        def measure(self, step):
            return {"progress": step.progress, "noise": jax.random.uniform(step.key)}

        def validate(self, validation):
            return {"mark": 1000 * validation.seed + validation.step, "won": np.mean(validation.correct)}

    trained = tiny.fit(tiny.stage(steps=20, validations=2, schedule="constant"), callbacks=[Mine()])
    curves = trained.curves
    # Under so strong a pull, each of Adam's steps is as long as the learning rate.
    np.testing.assert_allclose(trained.agents(0).receiver.params["layer"]["bias"], 20 * 3e-3, rtol=0.01)
    assert curves.validation_mark.tolist() == [0, 1000, 10, 1010, 20, 1020]
    assert curves.train_progress.tolist()[2:] == pytest.approx([0.225, 0.225, 0.725, 0.725])
    assert curves.train_noise[2:].nunique() == 4 and curves.train_pull[2:].between(85, 100).all()
    assert curves.validation_won.equals(curves.validation_acc)


def test_a_callback_changes_the_state_and_a_stopped_run_ends_the_same(registries, tmp_path):
    class Reset(ctd_jax.Extension):
        def between_bursts(self, owners, burst):
            if burst.step == 20:
                assert owners.receiver.optimiser[0].count.tolist() == [[20], [20]] and burst.seeds == [0, 1]
                return owners._replace(receiver=burst.fresh().receiver)

        def validate(self, validation):
            return {"bias": abs(validation.owners.receiver.params["layer"]["bias"]).max()}

    stage = tiny.stage(steps=30, validations=3, extensions=(Reset(),))
    tiny.run(tmp_path / "whole", stage)
    curves = ctd_jax.read_curves(tmp_path / "whole")
    assert (curves.validation_bias > 0).tolist() == [False] * 2 + [True] * 2 + [False] * 2 + [True] * 2
    with pytest.raises(KeyboardInterrupt):
        tiny.run(tmp_path / "broken", stage, progress=Steps(limit=10))
    ctd_jax.resume(tmp_path / "broken")
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "whole")
    assert same(*(stored(tmp_path / name, "first") for name in ("broken", "whole")))


@pytest.mark.parametrize(
    ("method", "returned", "cause"),
    [
        ("losses", lambda step: jnp.ones(()), "Mine.losses must return a dict"),
        ("measure", lambda step: {"task_loss": 1.0}, "Two logged values are named task_loss"),
        ("validate", lambda seen: {"=cmd": 1.0}, "use letters, digits and underscores"),
        ("between_bursts", lambda owners, burst: owners.sender, "the same parts"),
        ("between_bursts", lambda owners, burst: jax.tree.map(lambda x: x[:1], owners), "changed a shape"),
    ],
)
def test_what_an_extension_returns_is_checked(method, returned, cause):
    with pytest.raises(UserError, match=cause):
        tiny.fit(tiny.stage(), callbacks=[type("Mine", (ctd_jax.Extension,), {method: staticmethod(returned)})()])
