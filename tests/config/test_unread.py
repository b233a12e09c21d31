import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ctd_jax
from ctd_jax import Settings, Stage, UserError
from ctd_jax.agents import AGENTS
from ctd_jax.channels import CHANNELS, Codebook, Gumbel
from ctd_jax.config.unread import unread_keys, warn_of_unread
from ctd_jax.settings import ChannelSettings, flatten
from ctd_jax.settings.keys import tunable_keys
from helpers import DRINKS, blank_step, experiment, settings


def warned(caplog):
    return re.findall(r"warning: (\S+) has no effect", caplog.text)


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        ("custom", {"data.backbone": "x", "data.group": "a"}, {"data.jitter": 2.0, "data.shift": 1}),
        ("thing", {"channel.kind": "gumbel", "channel.temperature": 2}, {"channel.beta2": 3, "agents.logit_scale": 2}),
        ("thing", {"channel.beta2": 3}, {"channel.end_token": True, "agents.layers": "1/1/1", "channel.stop_below": 0}),
        ("thing:smoke", {"regimes": "D", "channel.adaptive_length": True}, {"compose.steps": 7}),
        ("thing:paper", {"decompose.rounds": 5}, {"decompose.sender_pool": 9, "channel.dead_usage": 0.1}),
        ("thing", {"regimes": "C/D", "decompose.learning_rate": 1}, {"compose.learning_rate": 1}),
        ("thing", {"regimes": "C/D", "scratch.rate_factor": 2}, {"scratch.temperature_factor": 2}),
        ("thing", {"game.kind": "ref", "compose.receiver_pool": 300}, {"compose.targets": 2, "agents.self_check": 1}),
        ("values", {"population.receivers": 2}, {"population.imitation": 1, "channel.shuffle": 1}),
        ("values", {"population.reset_every": 100}, {"population.lesson_steps": 5, "population.staggered": True}),
        ("values:li-bowling", {"channel.entropy_bonus": 1}, {"channel.baseline_decay": 0.5, "agents.latent": 3}),
        ("mnist", {"channel.kind": "gumbel", "data.shift": 1}, {"scratch.pool_factor": 2, "data.wide_input": True}),
        ("custom", {}, {"discovery.labels": 2, "data.concept_per_place": True}),
        ("custom:unlabelled", {"discovery.rank": 50}, {"discovery.whiten": False, "discovery.sparsity": 2}),
        ("mnist:ordered", {"channel.shuffle": 0.1}, {"agents.positions": True}),
        ("raven:codebook", {"channel.beta2": 3}, {"raven.samples": 9, "channel.entropy_bonus": 1}),
    ],
)
def test_a_changed_key_is_warned_of_only_where_it_is_unread(caplog, name, used, unused):
    warn_of_unread([settings(name, used)])
    assert warned(caplog) == []
    warn_of_unread([settings(name, used | unused)])
    assert sorted(warned(caplog)) == sorted(unused)


def test_the_reason_names_the_part_or_its_condition():
    assert "the channel Gumbel" in unread_keys(settings("thing", {"channel.kind": "gumbel"}))["channel.beta2"]
    assert "only if channel.adaptive_length is set" in unread_keys(Settings())["channel.stop_below"]


def test_shipped_recipes_and_bare_defaults_get_no_warning(caplog):
    worlds = ("thing", "shape", "mnist", "coco", "qrc", "custom", "values", "relations")
    names = [f"{world}:{variant}" for world in worlds for variant in ("fast", "paper", "smoke", "open")]
    names += [f"values:{variant}" for variant in ("li-bowling", "generalisation", "zipf", "robustness")]
    names += [f"raven:{variant}" for variant in ("fast", "paper", "smoke", "ramp", "codebook", "silent")]
    names += ["mnist:ordered", "mnist:full", "custom:unlabelled", "thing:indices"]
    warn_of_unread([*map(settings, names), Settings(), Settings(world="mine")])
    assert warned(caplog) == []


def test_a_run_warns_of_what_its_data_and_its_stages_leave_unread(caplog, tmp_path):
    (tmp_path / "results.json").touch()  # The folder is refused, which spares the training.
    changes = {"data.image_size": 20, "agents.positions": False, "population.reset_every": 10**6}
    with pytest.raises(UserError, match="an unknown run"):
        ctd_jax.run(ctd_jax.load_config("custom", changes), tmp_path, data=DRINKS)
    assert warned(caplog) == list(changes)


def test_a_users_part_reads_its_whole_section_unless_it_declares_less(registries):
    class Quiet(Codebook): ...

    @ctd_jax.reads(Codebook, channel="temperature")
    class Warm(Codebook): ...

    CHANNELS.update(quiet=Quiet, warm=Warm)
    keys = {"channel.beta2", "channel.temperature", "channel.hidden"}
    assert keys & unread_keys(settings("thing", {"channel.kind": "quiet"})).keys() == set()
    assert keys & unread_keys(settings("thing", {"channel.kind": "warm"})).keys() == {"channel.hidden"}
    assert Quiet(8, 32).configure(hidden=3).settings.hidden == 3


def test_replaced_agents_take_their_keys_with_them(registries):
    AGENTS["receiver"] = lambda settings: {"receiver": nn.Dense(settings.agents.latent)}
    AGENTS["both"] = lambda settings: dict.fromkeys(("sender", "receiver"), nn.Dense(settings.agents.latent))
    keys = {"agents.encoder", "agents.self_check", "agents.latent"}
    assert keys & unread_keys(settings("thing", {"agents.kind": "receiver"})).keys() == set()
    assert keys - unread_keys(settings("thing", {"agents.kind": "both"})).keys() == {"agents.latent"}


@pytest.mark.parametrize(
    ("key", "cure"), [("beta2", "its options are .*temperature"), ("num_words", r"Gumbel\(num_words, latent, length\)")]
)
def test_a_channel_refuses_an_option_that_it_does_not_read(key, cure):
    with pytest.raises(UserError, match=f"no option {key}.*{cure}"):
        Gumbel(8, 32).configure(**{key: 3})
    agents = {"channel": Gumbel(8, 32, settings=ChannelSettings(**{key: 3}))}
    with pytest.raises(UserError, match=f"no option {key}.*{cure}"):
        ctd_jax.fit(None, agents, {"train": np.ones(3), "validation": np.ones(3)}, [Stage("train")])
    assert Gumbel(8, 32).configure(temperature=2, noise=0.1).settings.temperature == 2


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        ("raven", {"game.kind": "diff"}),
        ("raven", {"channel.end_token": True}),
        ("thing", {"raven.values": 30}),
        ("thing", {"setup": "mine"}),  # Its recipe has keys that a setup cannot read.
    ],
)
def test_some_systems_refuse_a_key_that_is_not_theirs(config, changes):
    with pytest.raises(UserError, match="has no use for it"):
        ctd_jax.load_config(config, changes)


def lowered_step(name, changes):
    """Returns the text of the last stage's `train_step`. Its floats are constants, so it holds only those in use."""
    plan = [*experiment(name, changes).plans.values()][-1]
    state, hyperparameters, data = blank_step(plan)

    def step(state, data):
        constants = hyperparameters.replace(values=tuple(map(jnp.float32, hyperparameters.values.tolist())))
        return ctd_jax.train_step(state, constants, data, **plan.parts)

    return jax.jit(step).lower(state, data).as_text()


RUNS = [
    ("values:smoke", {"regimes": "C/D", "channel.adaptive_length": True}),
    ("values:smoke", {"regimes": "D", "channel.kind": "gumbel", "game.kind": "ref", "channel.end_token": True}),
    ("values:li-bowling", {"num_seeds": 1, "population.reset_every": 0}),
]


@pytest.mark.parametrize(("name", "changes"), RUNS)
def test_a_float_is_in_the_training_step_exactly_if_it_is_declared(name, changes):
    keys = [key for key in tunable_keys(settings(name, changes)) if key.startswith(("agents.", "channel."))]
    keys = sorted(set(keys) - {"channel.noise", "channel.drop", "channel.shuffle", "channel.diversity_bonus"})
    marks = {key: (33 + 2 * number) / 128 for number, key in enumerate(keys)}  # Exact in float32, and all different.
    constants = set(map(float, re.findall(r"dense<(\d\.[\de-]+)>", lowered_step(name, changes | marks))))
    in_step = {key for key, mark in marks.items() if mark in constants}
    assert in_step == marks.keys() - unread_keys(settings(name, changes | marks)).keys()


@pytest.mark.parametrize(("name", "changes"), RUNS[1:])
def test_no_unread_size_changes_the_training_step(name, changes):
    config = settings(name, changes)
    values = flatten(config.to_dict())
    sizes = {
        key: values[key] + 1 for key in unread_keys(config) if type(values[key]) is int and key != "population.pairs"
    }
    assert len(sizes) > 10 and lowered_step(name, changes | sizes) == lowered_step(name, changes)
