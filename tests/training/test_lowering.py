import functools

import jax
import pytest

from ctd_jax.training.experiment import Experiment
from ctd_jax.training.step import Schedule, Supplies, initial_state
from helpers import settings


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(("name", "channel"), [("shape", "codebook"), ("mnist:paper", "gumbel")])
def test_an_accelerator_gets_a_step_with_native_convolutions(monkeypatch, platform, name, channel):
    monkeypatch.setattr(jax, "default_backend", lambda: {"cuda": "gpu"}.get(platform, platform))
    monkeypatch.setattr("ctd_jax.training.trainer.local_memory", lambda: 10**12)
    experiment = Experiment(settings(name, {"channel.kind": channel, "num_seeds": 16, "regimes": "D"}))
    stage, seeds = experiment.single, experiment.settings.seeds
    variables = jax.tree.map(lambda leaf: jax.numpy.zeros((len(seeds), *leaf.shape), leaf.dtype), experiment.shapes)
    program = stage.placement.over_seeds(functools.partial(stage.learner.train, steps=2))
    supplies = Supplies(stage.world.stimuli, stage.decks["train"], Schedule(2, 0.0))
    exported = jax.export.export(program, platforms=[platform])(
        (initial_state(variables, seeds, 1), stage.tuning), supplies
    )
    assert exported.platforms == (platform,) and exported.out_avals[-1].shape == (16, 2, 2)
    assert "stablehlo.convolution" in exported.mlir_module()
