"""A training step of each channel and game gives the stored values, which tests/data/golden/make.py computed."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict

import ctd_jax
from ctd_jax.training.binding import join, split
from ctd_jax.training.state import AgentState, take
from ctd_jax.training.step import compute_gradients, step_context
from helpers import plans

FOLDER = Path(__file__).parents[1] / "data" / "golden"
CASES = json.loads((FOLDER / "cases.json").read_text())
QUICK = ("codebook",)


def golden(case):
    """The stored trees have a receiver's own layers beside it, where they are now within it."""
    with np.load(FOLDER / "steps.npz") as arrays:
        flat = {name.removeprefix(f"{case}/"): arrays[name] for name in arrays if name.startswith(f"{case}/")}
    moved = {
        name.replace("/decoder", "/receiver/decoder").replace("/thres", "/receiver/thres"): x
        for name, x in flat.items()
    }
    return unflatten_dict(moved, sep="/")


def assert_close(ours, stored):
    ours, stored = flatten_dict(ours, sep="/"), flatten_dict(stored, sep="/")
    assert ours.keys() == stored.keys()
    for name, values in stored.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-3, atol=2e-5, err_msg=name)


@pytest.mark.usefixtures("quick_compilation", "full_precision")
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if case in QUICK else pytest.mark.slow) for case in CASES["cases"]]
)
def test_the_losses_the_gradients_and_the_statistics_are_the_stored_ones(case):
    name, stage, changes = CASES["cases"][case]
    plan, stored = plans(name, CASES["shared"] | CASES.get(name.partition(":")[0], {}) | changes)[stage], golden(case)
    agents = plan.trainer.agents
    states = take(plan.with_optimisers(take(split(agents, stored["before"]), np.s_[None, ...])), 0)
    state = ctd_jax.TrainState(states, np.int32(6), np.array([1, 2], np.uint32))

    @jax.jit
    def step(*arguments):
        gradients = compute_gradients(arguments[0].agents, step_context(*arguments, **plan.parts))[0]
        return ctd_jax.AgentStates({name: AgentState(x, {}) for name, x in gradients.items()}), *ctd_jax.train_step(
            *arguments, **plan.parts
        )

    gradients, after, metrics = step(state, take(plan.hyperparameters, 0), plan.trainer.data)
    assert_close(metrics, stored["logs"])
    assert_close(join(agents, gradients)["params"], stored["gradients"])
    after = join(agents, after.agents)
    assert_close(after.get("stats", {}), stored["after"].get("stats", {}))
    if "words" in stored["after"]["params"].get("channel", {}):  # A restart moves them too.
        np.testing.assert_allclose(
            after["params"]["channel"]["words"], stored["after"]["params"]["channel"]["words"], atol=1e-3
        )
