"""What a stage freezes, resets and optimises."""

import dataclasses

import jax
import numpy as np
import optax
import pytest

import tiny
from ctd_jax import PerSeed, UserError
from ctd_jax.channels import Codebook
from ctd_jax.runs.folder import RunFolder
from helpers import Steps, outputs, same, stored


@pytest.mark.parametrize("frozen", [("sender",), ("receiver", "codebook"), ("sender", "receiver", "codebook")])
def test_who_is_frozen_stays_bit_for_bit_under_weight_decay_and_restarts(frozen):
    trained = tiny.fit(tiny.stage(), tiny.stage("second", start="first", freeze=frozen, weight_decay=0.1))
    before, after = trained.agents(0, "first"), trained.agents(0)
    for name, old in before.items():
        assert same(old.params, after[name].params) == same(old.stats, after[name].stats) == (name in frozen)


@pytest.mark.slow
def test_at_a_learning_rate_of_0_no_parameter_moves():
    agents = tiny.AGENTS | {"channel": tiny.CHANNEL.configure(ema=True)}
    trained = tiny.fit(tiny.stage(), tiny.stage("still", start="first", learning_rate=0.0), agents=agents)
    before, after = trained.agents(0, "first"), trained.agents(0)
    assert all(same(before[name].params, after[name].params) for name in before)
    assert after.sender.stats["steps"] == 20


def test_a_reset_draws_new_weights_for_that_agent_alone():
    trained = tiny.fit(tiny.stage(), *(tiny.stage(name, steps=0, start="first", reset="receiver") for name in "ab"))
    before, one, other = (trained.agents(0, name) for name in ("first", "a", "b"))
    assert {name for name in before if not same(before[name], one[name])} == {"receiver"}
    assert one.receiver.stats["steps"] == 0 and not same(one.receiver.params, other.receiver.params)


@pytest.mark.slow
def test_a_stage_multiplies_each_seeds_temperature():
    class Telling(Codebook):
        def send(self, *arguments):
            self.log("temperature", self.settings.temperature)
            return super().send(*arguments)

    agents = tiny.AGENTS | {"channel": Telling(4, 8).configure(temperature=PerSeed((0.5, 2.0)))}
    curves = tiny.fit(tiny.stage(), tiny.stage("hot", temperature_factor=3.0), agents=agents).curves
    assert curves.train_temperature.dropna().tolist() == [0.5, 2, 1.5, 6]


@pytest.mark.slow
def test_each_agent_has_its_own_optimiser_and_resumes_with_it(registries, tmp_path):
    def push(size):
        """Adds to every parameter a step that grows, from a state that does not begin at zero."""
        return optax.GradientTransformation(
            lambda params: np.float32(1),
            lambda g, count, _: (jax.tree.map(lambda x: 0 * x + size * count, g), count + 1),
        )

    def run(name, stage, progress=None):
        first, keys = tiny.stage(steps=0), {"allow_changed_code": True}
        tiny.run(tmp_path / name, first, stage, progress=progress, training=keys)

    optimisers = {"sender": push(0.001), "receiver": lambda rate: push(rate)}
    stage = tiny.stage(
        "own", start="first", optimisers=optimisers, learning_rate=0.002, schedule="constant", validations=2
    )
    run("whole", stage)
    for agent, total in (("sender", 0.055), ("receiver", 0.11)):
        old, new = (stored(tmp_path / "whole", name)[agent].params for name in ("first", "own"))
        jax.tree.map(lambda a, b, total=total: np.testing.assert_allclose(b - a, total, atol=1e-5), old, new)
    with pytest.raises(KeyboardInterrupt):
        run("broken", stage, Steps(limit=5))
    assert RunFolder(tmp_path / "broken").snapshot_steps("own") == [5]
    with pytest.raises(UserError, match="does not fit its agents and optimisers"):
        run("broken", dataclasses.replace(stage, optimisers={}))
    with pytest.raises(UserError, match="holds another curriculum"):
        run("broken", dataclasses.replace(stage, steps=20))
    with pytest.raises(UserError, match="another number of validations"):
        run("broken", dataclasses.replace(stage, validations=1))
    run("broken", stage)
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "whole")
