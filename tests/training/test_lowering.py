import re

import jax
import pytest

from ctd_jax import kernels
from helpers import plans


def lowered(monkeypatch, platform, function, *arguments):
    """Returns the text of the first program that a function would run, for a platform that need not be there."""

    def lower(program, *arguments):
        raise InterruptedError(program.jitted.trace(*arguments).lower(lowering_platforms=(platform,)).as_text())

    monkeypatch.setattr("ctd_jax.training.programs.Program.__call__", lower)
    with pytest.raises(InterruptedError) as stop:
        function(*arguments)
    return str(stop.value)


def pretend(monkeypatch, backend):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr("ctd_jax.training.trainer.local_memory", lambda: 10**12)


@pytest.mark.parametrize(("backend", "platform"), [("gpu", "cuda"), ("tpu", "tpu"), ("cpu", "cpu")])
@pytest.mark.parametrize(("name", "channel"), [("shape", "codebook"), ("mnist:paper", "gumbel")])
@pytest.mark.slow
def test_a_step_lowers_for_each_platform_and_only_the_cpus_calls_our_kernel(
    monkeypatch, backend, platform, name, channel
):
    pretend(monkeypatch, backend)
    plan = plans(name, {"channel.kind": channel, "num_seeds": 2, "regimes": "D"})["decompose"]
    state = plan.trainer.placement.scatter(plan.initial_state(plan.trainer.blank_agents()))
    text = lowered(monkeypatch, platform, plan.train, state, 2)
    assert ("ctd_convolution" in text) == (backend == "cpu" and kernels.library().lanes > 0)
    assert backend == "cpu" or "stablehlo.convolution" in text


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("thing:smoke", {"game.kind": "recon"}),
        pytest.param("mnist:smoke", {}, marks=pytest.mark.slow),
        pytest.param("raven:smoke", {}, marks=pytest.mark.slow),
    ],
)
def test_scoring_asks_for_the_highest_precision_in_every_product(monkeypatch, name, overrides):
    pretend(monkeypatch, "gpu")
    plan = plans(name, overrides)["compose"]
    text = lowered(monkeypatch, "cuda", plan.trainer.play, plan.validation, plan.trainer.blank_agents())
    products = [line for line in text.splitlines() if re.search(r"stablehlo\.(dot_general|convolution)", line)]
    assert products and [line for line in products if "HIGHEST" not in line] == []
