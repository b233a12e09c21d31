import dataclasses
import re

import jax
import numpy as np
import pytest

from ctd_jax.config import changed
from ctd_jax.reasoning.experiment import RavenExperiment
from ctd_jax.settings import DEFAULTS, Settings, flatten
from ctd_jax.training.experiment import Experiment
from ctd_jax.training.step import Supplies, initial_state
from ctd_jax.unread import unread_keys, warn_of_unread
from helpers import DRINKS, settings


def warned(caplog):
    return re.findall(r"warning: (\S+) has no effect", caplog.text)


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        ("custom", {"data.attributes": "a"}, {"data.backbone": "x", "data.shift": 1, "data.mirror_distractors": True}),
        ("thing", {"channel.kind": "gumbel", "channel.temperature": 2}, {"channel.beta2": 3, "agents.logit_scale": 2}),
        ("thing", {"channel.beta2": 3}, {"channel.end_token": True, "agents.layers": "1/1/1", "channel.stop_below": 0}),
        ("mnist", {"channel.kind": "quantized", "data.shift": 1}, {"channel.beta2": 0.25}),
        ("thing:smoke", {"regimes": "D"}, {"compose.steps": 7, "data.mixed_lengths": True}),
        ("thing:paper", {"decompose.rounds": 5}, {"decompose.sender_pool": 9, "channel.dead_usage": 0.1}),
        ("thing", {"regimes": "C/D", "decompose.learning_rate": 1}, {"compose.learning_rate": 1}),
        ("raven:codebook", {"channel.beta2": 3}, {"raven.samples": 9, "channel.entropy_bonus": 1}),
    ],
)
def test_a_changed_key_is_warned_of_only_where_it_is_unread(caplog, name, used, unused):
    warn_of_unread([settings(name, used)])
    assert warned(caplog) == []
    warn_of_unread([settings(name, used | unused)])
    assert sorted(warned(caplog)) == sorted(unused)


def test_shipped_recipes_and_bare_defaults_get_no_warning(caplog):
    names = [
        f"{world}:{variant}"
        for world in ("thing", "shape", "mnist", "coco", "qrc", "custom")
        for variant in ("fast", "paper", "smoke", "open")
    ]
    names += ["mnist:full", *(f"raven:{variant}" for variant in ("fast", "paper", "smoke", "codebook", "silent"))]
    warn_of_unread([*map(settings, names), Settings(), Settings(world="mine")])
    assert warned(caplog) == []


def test_a_run_warns_of_what_its_data_leave_unread(caplog):
    Experiment(settings("custom", {"data.source": DRINKS, "data.image_size": 20, "agents.positions": False}))
    assert warned(caplog) == ["data.image_size", "agents.positions"]


OTHER = {"data.backbone": "x", "data.attributes": "x", "agents.layers": "2/2/4", "agents.convolution": "native"}
OTHER |= {"channel.distance": "l2", "channel.restarts": "P-CB", "agents.similarity": "dot", "compose.load": "all"}
OTHER |= {"channel.repeats": False, "channel.adaptive_length": False, "compose.init_from": ""}
OTHER |= {"data.mirror_distractors": False}  # It changes the program, though not what that computes.


def computation(config):
    """Returns each stage's training step as text, with all that goes into it."""
    experiment = (RavenExperiment if config.world == "raven" else Experiment)(config)
    found = []
    for plan in experiment.plans().values():
        stage = plan.stage
        variables = jax.tree.map(lambda leaf: np.zeros((1, *leaf.shape), leaf.dtype), stage.variable_shapes)
        state, tuning = jax.tree.map(lambda leaf: leaf[0], (initial_state(variables, [0], 1), plan.tuning))
        supplies = Supplies(*stage.data, plan.schedule)
        lowered = jax.jit(stage.learner.step).lower(state, tuning, supplies)
        arguments = jax.tree.leaves((state, tuning, supplies))
        read = sorted(lowered._lowering.compile_args["kept_var_idx"])
        found.append((lowered.as_text(), plan.validations, [np.asarray(arguments[n]).tobytes() for n in read]))
    return found


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("custom:smoke", {"data.source": DRINKS, "regimes": "D"}),
        ("custom:paper", {"data.source": DRINKS, "regimes": "C/D", "game.kind": "recon", "channel.kind": "quantized"}),
        ("custom:smoke", {"data.source": DRINKS, "regimes": "D", "game.kind": "ref", "channel.kind": "continuous"}),
        ("raven:silent", {"raven.problems": 1}),
    ],
)
def test_the_keys_that_are_called_unread_change_no_training_step(name, changes):
    config = settings(name, changes)
    values = flatten(dataclasses.asdict(config))
    keys = unread_keys(config, inputs="concepts")
    assert len(keys) > 15 and keys.keys() <= DEFAULTS.keys()
    refused = [key for key in keys if config.world == "raven" and not key.startswith(("decompose.", "raven."))]
    others = {bool: lambda value: not value, int: lambda value: value + 1, float: lambda value: 0.9 * value}
    moved = {
        key: OTHER[key] if key in OTHER else others[type(values[key])](values[key]) for key in keys.keys() - refused
    }
    assert computation(changed(config, moved)) == computation(config)
    assert computation(changed(config, {"training.clip_norm": 3.0})) != computation(config)
