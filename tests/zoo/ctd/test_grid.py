import itertools

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import ctd_jax
from ctd_jax.channels import CHANNELS
from ctd_jax.training.state import pair_of
from helpers import plans


def run(workdir, overrides, name="thing:smoke"):
    return ctd_jax.run(ctd_jax.load_config(name, {"num_seeds": 1, **overrides}), workdir)


GENERAL = [name for name in CHANNELS if name != "predicates"]  # That one goes with the naming game alone.
PAIRS = [*itertools.product(("mref", "ref", "diff", "recon"), GENERAL), ("li-bowling", "reinforce")]


@pytest.mark.parametrize(("game", "channel"), PAIRS)
@pytest.mark.slow
def test_every_game_trains_both_agents_through_every_channel(quick_compilation, game, channel):
    overrides = {"game.kind": game, "channel.kind": channel, "channel.end_token": game in ("ref", "diff")}
    plan = plans("thing:smoke", {"num_seeds": 1, "regimes": "C/D", **overrides})["scratch"]
    trainer, rng = plan.trainer, np.random.default_rng(0)
    pair = jax.tree.map(lambda leaf: rng.uniform(-0.2, 0.2, leaf.shape).astype("f"), trainer.blank_agents())
    state, logs = plan.train(trainer.placement.scatter(plan.initial_state(pair)), 2)
    assert np.isfinite(list(logs.values())).all()
    states = trainer.placement.gather(state.agents)
    for agent in states.values():
        # Adam's second moment shows a gradient. Parameters would not: code words also move by being normalised.
        reached = {path[:2] for path, nu in flatten_dict(agent.optimiser[0].nu).items() if nu.max() > 0}
        layers = {path[: 1 + (path[0] == "channel")] for path in flatten_dict(agent.params)}
        assert {path[: 1 + (path[0] == "channel")] for path in reached} == layers
    assert states.sender.params and states.receiver.params and bool(states.codebook.params) == (channel == "codebook")
    played = trainer.play(plan.validation, pair_of(states))
    assert played.scores.shape == (1, 20, 21) and np.isfinite(played.scores).all()


@pytest.mark.parametrize(
    ("overrides", "least"),
    [
        ({"channel.kind": "gumbel"}, 0.5),
        ({"channel.kind": "quantized"}, 0.5),
        ({"channel.kind": "reinforce", "channel.entropy_bonus": 0.1, "decompose.learning_rate": 2e-3}, 0.3),
        ({"channel.kind": "continuous"}, 0.95),
        ({"channel.ema": True}, 0.9),
        ({"game.kind": "ref"}, 0.4),
        ({"game.kind": "diff"}, 0.9),
        ({"game.kind": "recon"}, 0.4),
    ],
    ids=str,
)
@pytest.mark.slow
def test_each_channel_and_game_learns_far_above_chance(tmp_path, overrides, least):
    short = {"regimes": "D", "decompose.steps": 600, "decompose.validations": 2, "evaluation.rounds": 100}
    scores = run(tmp_path, short | {"evaluation.validation_rounds": 20} | overrides, "thing")["regimes"]["D"]
    assert scores["acc"][0] >= least
    assert (scores["cbm"] == [None]) == (overrides.get("channel.kind") == "continuous")
    assert (scores["acc_binary"] != [None]) == (overrides.get("game.kind") == "diff")


@pytest.mark.slow
def test_reinforce_learns_thing_with_its_defaults(tmp_path):
    scores = run(tmp_path, {"channel.kind": "reinforce"}, "thing")["regimes"]
    assert min(scores["D"]["acc"] + scores["CtD"]["acc"]) > 0.88  # Without its recipe it is near 0.3.


@pytest.mark.parametrize("name", ["thing", "mnist"])
@pytest.mark.slow
def test_the_published_recipe_runs(tmp_path, name):
    short = {"decompose.steps": 2, "decompose.validations": 1, "decompose.rounds": 2, "regimes": "D"}
    few = {"decompose.targets": 2, "game.distractors": 2, "evaluation.rounds": 10, "evaluation.validation_rounds": 10}
    results = run(tmp_path, short | few, f"{name}:paper")
    assert results["diverged"] == {"D": []} and results["regimes"]["D"]["message_length"] == [1]
