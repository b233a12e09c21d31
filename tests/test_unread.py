import re

import jax
import numpy as np
import pytest

import ctd_jax
from ctd_jax.config.loading import changed
from ctd_jax.config.systems import system_of
from ctd_jax.config.unread import unread_keys, warn_of_unread
from ctd_jax.settings import DEFAULTS, Settings, flatten
from helpers import DRINKS, blank_step, settings


def warned(caplog):
    return re.findall(r"warning: (\S+) has no effect", caplog.text)


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        (
            "custom",
            {"data.backbone": "x", "data.group": "a"},
            {"data.jitter": 2.0, "data.shift": 1, "data.mirror_distractors": True},
        ),
        ("thing", {"channel.kind": "gumbel", "channel.temperature": 2}, {"channel.beta2": 3, "agents.logit_scale": 2}),
        ("thing", {"channel.beta2": 3}, {"channel.end_token": True, "agents.layers": "1/1/1", "channel.stop_below": 0}),
        ("mnist", {"channel.kind": "quantized", "data.shift": 1}, {"channel.beta2": 0.25}),
        ("thing:smoke", {"regimes": "D"}, {"compose.steps": 7, "data.mixed_lengths": True}),
        ("thing:paper", {"decompose.rounds": 5}, {"decompose.sender_pool": 9, "channel.dead_usage": 0.1}),
        ("thing", {"regimes": "C/D", "decompose.learning_rate": 1}, {"compose.learning_rate": 1}),
        (
            "values",
            {"population.receivers": 2, "channel.noise": 0.1},
            {"population.imitation": 1, "channel.shuffle": 1},
        ),
        ("values", {"population.reset_every": 100}, {"population.lesson_steps": 5, "population.staggered": True}),
        (
            "thing",
            {"channel.kind": "gumbel"},
            {"population.reset_every": 5000, "channel.length_cost": 1, "data.held_out": 0},
        ),
        ("thing", {"regimes": "C/D", "scratch.rate_factor": 2}, {"scratch.temperature_factor": 2}),
        ("mnist", {"channel.kind": "gumbel"}, {"scratch.pool_factor": 2, "data.wide_input": True}),
        ("custom", {}, {"discovery.labels": 2, "data.concept_per_place": True}),
        ("custom:unlabelled", {"discovery.crispness": 0.5}, {"discovery.whiten": False, "discovery.sparsity": 2}),
        ("mnist:ordered", {"channel.shuffle": 0.1}, {"agents.positions": True}),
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
        for world in ("thing", "shape", "mnist", "coco", "qrc", "custom", "values", "relations")
        for variant in ("fast", "paper", "smoke", "open")
    ]
    names += [f"values:{variant}" for variant in ("li-bowling", "generalisation", "zipf", "robustness")]
    names += ["mnist:ordered", "custom:unlabelled", "thing:indices"]
    names += [
        "mnist:full",
        *(f"raven:{variant}" for variant in ("fast", "paper", "smoke", "ramp", "codebook", "silent")),
    ]
    warn_of_unread([*map(settings, names), Settings(), Settings(world="mine")])
    assert warned(caplog) == []


def test_a_run_warns_of_what_its_data_leave_unread(caplog, tmp_path):
    (tmp_path / "results.json").touch()  # The folder is refused, which spares the training.
    changes = {"data.source": DRINKS, "data.image_size": 20, "agents.positions": False}
    with pytest.raises(ctd_jax.UserError, match="an unknown run"):
        ctd_jax.run(ctd_jax.load_config("custom", changes), tmp_path)
    assert warned(caplog) == ["data.image_size", "agents.positions"]


OTHER = {"data.backbone": "x", "data.attributes": "x", "agents.layers": "2/2/4", "agents.convolution": "native"}
OTHER |= {"channel.distance": "l2", "channel.restarts": "P-CB", "agents.similarity": "dot", "compose.load": "all"}
OTHER |= {"channel.repeats": False, "channel.adaptive_length": False, "compose.init_from": ""}
OTHER |= {"decompose.freeze": "sender", "compose.freeze": "sender", "evaluation.curves": "cbm"}
OTHER |= {f"data.{key}": "" for key in ("pattern", "image_column", "group", "split", "bins", "features", "tags")}
OTHER |= {"data.values": "3,3", "channel.network": "gru", "population.reset": "both", "population.pairs": 0}
OTHER |= {"discovery.method": "k-means"}
OTHER |= {"data.mirror_distractors": False}  # It changes the program, though not what that computes.


def computation(config):
    """Returns each stage's training step as text, with all that goes into it."""
    found = []
    for plan in system_of(config.world).experiment(config).curriculum.values():
        lowered = jax.jit(plan.trainer.learner_of(plan.stage).step).lower(*blank_step(plan))
        arguments = jax.tree.leaves(blank_step(plan))
        read = sorted(lowered._lowering.compile_args["kept_var_idx"])
        found.append((lowered.as_text(), plan.stage.validations, [np.asarray(arguments[n]).tobytes() for n in read]))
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
@pytest.mark.slow
def test_the_keys_that_are_called_unread_change_no_training_step(name, changes):
    config = settings(name, changes)
    values = flatten(config.to_dict())
    keys = unread_keys(config, inputs="concepts")
    assert len(keys) > 15 and keys.keys() <= DEFAULTS.keys()
    refused = [key for key in keys if config.world == "raven" and not key.startswith(("decompose.", "raven."))]
    refused += [key for key in keys if key.startswith(system_of(config.world).foreign)]
    others = {bool: lambda value: not value, int: lambda value: value + 1, float: lambda value: 0.9 * value}
    moved = {
        key: OTHER[key] if key in OTHER else others[type(values[key])](values[key]) for key in keys.keys() - refused
    }
    assert computation(changed(config, moved)) == computation(config)
    assert computation(changed(config, {"training.clip_norm": 3.0})) != computation(config)
