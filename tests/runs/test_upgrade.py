import json

import jax
import numpy as np

from ctd_jax.runs.upgrade import upgrade, upgrade_arrays
from ctd_jax.training.state import from_arrays
from helpers import RELEASE


def test_adams_moments_follow_a_games_layer_when_it_moves_under_judge():
    """`Dense_0` sorts before `channel` and `receiver`, and `judge` after `channel` and `encoder`."""

    def one(value):
        return np.full((1, 1, 1), value)

    def agent(params, leaves):
        return {"params": params, "stats": {}, "optimiser": {str(number): leaf for number, leaf in enumerate(leaves)}}

    params = {"Dense_0": {"bias": one(1), "kernel": one(2)}, "channel": {"embeddings": one(3)}}
    params["receiver"] = {"encoder": {"bias": one(4), "kernel": one(5)}}
    adam = [np.array([[250]]), *map(one, (11, 12, 13, 14, 15, 21, 22, 23, 24, 25))]
    owners = {"sender": agent({"sender": {"scale": one(6)}}, [np.array([[250]]), one(16), one(26)])}
    owners["receiver"] = agent(params, adam)

    snapshot = upgrade_arrays({"state": {"owners": owners}, "best": {"owners": owners}}, 2, deal=None)
    sender, receiver = map(jax.tree.map(np.ndarray.item, from_arrays(snapshot["state"]["owners"])).get, owners)
    assert receiver.params == {
        "channel": {"embeddings": 3},
        "encoder": {"bias": 4, "kernel": 5},
        "judge": {"Dense_0": {"bias": 1, "kernel": 2}},
    }
    assert receiver.optimiser == (250, 13, 14, 15, 11, 12, 23, 24, 25, 21, 22)
    assert (sender.params, sender.optimiser) == ({"scale": 6}, (250, 16, 26))


def test_a_column_called_text_stays_an_attribute_of_a_stored_run():
    stored = json.loads((RELEASE.with_name("release-9aad51a") / "table" / "config.json").read_text("utf-8"))
    assert "text_column" not in upgrade(stored)["config"]["data"]
    stored["data"]["concepts"][:2] = ["text=bold", "text=thin"]
    assert upgrade(stored)["config"]["data"]["text_column"] == "none"
