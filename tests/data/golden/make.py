"""Stores one training step of each channel and game in cases.json. Run it in a checkout of commit 58c9f90.

A case needs a batch in which every round has a target. Otherwise all words tie, and the processor's rounding picks one.
"""

import json
from pathlib import Path

import jax
import numpy as np
from ctd_jax.engine.state import Owner, Owners, State, join, split, take
from ctd_jax.engine.step import Schedule, StepInputs
from ctd_jax.systems import system_of
from flax.traverse_util import flatten_dict

import ctd_jax
from ctd_jax.config import to_settings

HERE = Path(__file__).parent
CASES = json.loads((HERE / "cases.json").read_text())
STEP = 6  # Of 50 steps, this one lies within the blend that ends a continuous start.


def one_step(name, stage_name, changes):
    keys = CASES["shared"] | CASES.get(name.partition(":")[0], {}) | changes
    settings = to_settings(ctd_jax.load_config(name, keys))
    stage, trainer, hyperparameters = system_of(settings.world).experiment(settings).curriculum[stage_name]
    learner, rng = trainer.learner_of(stage), np.random.default_rng(0)
    inputs = jax.device_put(StepInputs(*trainer.data, Schedule(stage.steps, stage.continuous_share)))
    key = np.array([1, 2], np.uint32)
    variables = jax.jit(learner.initial_variables)(key, inputs)
    variables["params"] = jax.tree.map(lambda x: x + 0.1 * rng.standard_normal(x.shape, "f"), variables["params"])

    @jax.jit
    def step(variables):
        owners = split(variables, learner.game.owner_of)
        owners = Owners(
            *(o._replace(optimiser=s) for o, s in zip(owners, learner.initial_optimisers(owners), strict=True))
        )
        state = State(owners, np.int32(STEP), key)
        gradients, _, _, logs = learner.gradients(owners, learner.moment(state, take(hyperparameters, 0), inputs))
        after = join(learner.step(state, take(hyperparameters, 0), inputs)[0].owners)
        gradients = join(Owners(*(Owner(gradients[owner], {}) for owner in Owners._fields)))["params"]
        return {"before": variables, "logs": logs, "gradients": gradients, "after": after}

    return step(variables)


stored = {name: one_step(*case) for name, case in CASES["cases"].items()}
np.savez_compressed(HERE / "steps.npz", **flatten_dict(stored, sep="/"))
