import functools
import re

import jax
import numpy as np
import pytest

from ctd_jax import kernels
from ctd_jax.config.systems import system_of
from ctd_jax.zoo.ctd.experiment import CtdExperiment
from helpers import blank_step, settings


@pytest.mark.parametrize(("backend", "platform"), [("gpu", "cuda"), ("tpu", "tpu"), ("cpu", "cpu")])
@pytest.mark.parametrize(("name", "channel"), [("shape", "codebook"), ("mnist:paper", "gumbel")])
@pytest.mark.slow
def test_only_an_accelerator_gets_a_step_with_native_convolutions(monkeypatch, backend, platform, name, channel):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr("ctd_jax.training.trainer.local_memory", lambda: 10**12)
    config = settings(name, {"channel.kind": channel, "num_seeds": 16, "regimes": "D"})
    stage, trainer, hyperparameters = plan = CtdExperiment(config).curriculum["decompose"]
    variables = jax.tree.map(lambda leaf: np.zeros((16, *leaf.shape), leaf.dtype), trainer.variable_shapes)
    program = trainer.placement.over_seeds(functools.partial(trainer.learner.train, steps=2))
    own = trainer.initial_state(stage, variables), hyperparameters
    traced = program.jitted.trace(own, blank_step(plan)[-1])
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert jax.tree.leaves(traced.out_info)[-1].shape == (16, 2)
    assert ("ctd_convolution" in text) == (backend == "cpu" and kernels.library().lanes > 0)
    # In both agents, each layer has one forward and one for its kernel, and all but the first one for its input.
    # By patches, Conv4 has some too, so their mere presence would tell nothing.
    layers = 4 if name == "mnist:paper" else len(config.agents.blocks)
    assert (text.count("stablehlo.convolution") == 2 * (3 * layers - 1)) == (backend != "cpu")


def test_scoring_asks_for_the_highest_precision_in_every_product(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr("ctd_jax.training.trainer.local_memory", lambda: 10**12)
    texts = []

    def lower(program, *arguments):
        texts.append(jax.export.export(program.jitted, platforms=["cuda"])(*arguments).mlir_module())
        raise InterruptedError

    monkeypatch.setattr("ctd_jax.training.programs.Program.__call__", lower)
    for name, overrides in (("mnist:smoke", {}), ("thing:smoke", {"game.kind": "recon"}), ("raven:smoke", {})):
        config = settings(name, overrides)
        trainer = system_of(config.world).experiment(config).curriculum["compose"].trainer
        with pytest.raises(InterruptedError):
            trainer.validate(trainer.placement.scatter(trainer.blank_variables()))
        products = [line for line in texts[-1].splitlines() if re.search(r"stablehlo\.(dot_general|convolution)", line)]
        assert products and [line for line in products if "HIGHEST" not in line] == []
