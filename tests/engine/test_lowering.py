import functools

import jax
import numpy as np
import pytest

from ctd_jax.systems.ctd.experiment import CtdExperiment
from helpers import blank_step, settings


@pytest.mark.parametrize(("backend", "platform"), [("gpu", "cuda"), ("tpu", "tpu"), ("cpu", "cpu")])
@pytest.mark.parametrize(("name", "channel"), [("shape", "codebook"), ("mnist:paper", "gumbel")])
def test_only_an_accelerator_gets_a_step_with_native_convolutions(monkeypatch, backend, platform, name, channel):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr("ctd_jax.engine.trainer.local_memory", lambda: 10**12)
    config = settings(name, {"channel.kind": channel, "num_seeds": 16, "regimes": "D"})
    stage, trainer, hyperparameters = plan = CtdExperiment(config).curriculum["decompose"]
    variables = jax.tree.map(lambda leaf: np.zeros((16, *leaf.shape), leaf.dtype), trainer.variable_shapes)
    program = trainer.placement.over_seeds(functools.partial(trainer.learner.train, steps=2))
    own = trainer.initial_state(stage, variables), hyperparameters
    exported = jax.export.export(program.jitted, platforms=[platform])(own, blank_step(plan)[-1])
    assert exported.out_avals[-1].shape == (16, 2)
    # In both agents, each layer has one forward and one for its kernel, and all but the first one for its input.
    # Conv4 has some on a CPU too, so their mere presence would tell nothing.
    layers = 4 if name == "mnist:paper" else len(config.agents.blocks)
    assert (exported.mlir_module().count("stablehlo.convolution") == 2 * (3 * layers - 1)) == (backend != "cpu")
