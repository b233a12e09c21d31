"""Scoring by lookup is a fast path that the game and both agents must declare."""

import jax
import numpy as np
import pytest

from ctd_jax.agents import Receiver, Sender
from ctd_jax.agents.encoders import Mlp
from ctd_jax.games import GAMES, Mref
from ctd_jax.settings import AgentSettings
from ctd_jax.zoo.ctd import lookup
from helpers import experiment

ENCODER = Mlp(AgentSettings())
AGENTS = {"sender": Sender(ENCODER), "receiver": Receiver(ENCODER)}


class OtherSender(Sender):
    pass


class OtherReceiver(Receiver):
    pass


class OtherGame(Mref):
    pass


def test_only_the_games_that_declare_it_are_scored_by_lookup():
    allowed = {name for name, game in {**GAMES, "other": OtherGame}.items() if lookup.allows_lookup(game(), AGENTS)}
    assert allowed == {"ref", "mref", "diff", "naming"}


@pytest.mark.parametrize(
    "changes",
    [
        {"sender": OtherSender(ENCODER)},
        {"receiver": OtherReceiver(ENCODER)},
        {"receiver": Receiver(Mlp(AgentSettings(hidden=3)))},
    ],
    ids=["sender's subclass", "receiver's subclass", "unlike encoders"],
)
def test_agents_that_do_not_declare_it_see_the_inputs_themselves(changes):
    assert not lookup.allows_lookup(Mref(), AGENTS | changes)


@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize(
    ("name", "game"), [pytest.param("mnist:smoke", "mref", marks=pytest.mark.slow), ("thing:smoke", "diff")]
)
def test_looking_encodings_up_plays_as_encoding_every_observation_does(monkeypatch, name, game):
    monkeypatch.setattr(lookup, "TABLE_VALUES", 64 * 61 * 20)  # So that there are several calls.
    made = experiment(name, {"game.kind": game, "regimes": "CtD-ZS", "evaluation.rounds": 33})
    task, rng = made.scored_task("composite"), np.random.default_rng(0)
    blank = made.group.trainer(task.game, task.agents, task.data).blank_agents()
    pair = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape).astype("f"), blank)
    pair = pair.map(lambda _, state: state._replace(collections=jax.tree.map(np.abs, state.collections)))
    plain = {**task.agents, "sender": OtherSender(task.agents["sender"].encoder)}
    assert lookup.allows_lookup(task.game, task.agents) and not lookup.allows_lookup(task.game, plain)
    both = (jax.tree.leaves(task.play_scored(made.group, pair, agents)) for agents in (task.agents, plain))
    for looked_up, encoded in zip(*both, strict=True):
        np.testing.assert_allclose(looked_up, encoded, atol=1e-3)
