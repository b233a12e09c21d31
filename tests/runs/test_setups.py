"""A user's own agents in a run folder: as a setup, and on a world."""

import signal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import ctd_jax
from ctd_jax import UserError
from ctd_jax.agents import AGENTS, ENCODERS, Encoder
from ctd_jax.cli import main
from ctd_jax.games import GAMES, Mref
from ctd_jax.worlds import WORLDS, World
from ctd_jax.worlds.base import all_combinations, split_phrases
from helpers import outputs
from toy import DATA, Naming, Network, agents

pytestmark = pytest.mark.usefixtures("registries", "quick_compilation")
POPULATION = {"senders": 2, "receivers": 2, "reset_every": 100, "reset": "both", "lesson_steps": 5, "imitation": 0.1}
SMALL = {"num_seeds": 2, "regimes": "D", "decompose.steps": 100, "decompose.learning_rate": 0.02}


def register(game=None, steps=200):
    stages = [ctd_jax.Stage("learn", steps=steps, learning_rate=0.03, validations=4)]
    ctd_jax.SETUPS["naming"] = lambda: ctd_jax.Setup(game or Naming(), agents(), DATA, stages)


@pytest.mark.slow
def test_a_setup_is_stored_reported_loaded_and_cross_played(tmp_path, capsys):
    register()
    ctd_jax.METRICS["rounds"] = len
    (config := tmp_path / "mine.py").write_text("def get_config(): return {'setup': 'naming', 'metrics': 'rounds'}")
    flags = ["--config.num_seeds=2", "--config.evaluation.rounds=298"]  # Whole passes over four rows make 300.
    assert main(["run", f"--config={config}", f"--workdir={tmp_path / 'run'}", *flags]) == 0
    assert "300 rounds from test" in (printed := capsys.readouterr().out) and "no message" not in printed
    run = ctd_jax.load(tmp_path / "run")
    assert [run.results["regimes"]["test"][key] for key in ("acc", "rounds")] == [[1, 1], [300, 300]]
    assert run[1].play(np.arange(4)).correct.all() and sorted(run[1].lexicon.values()) == [f"a1={n}" for n in range(4)]
    assert np.diag(ctd_jax.cross_play(run)).tolist() == [1, 1] and ctd_jax.cross_play(run)[0][1] < 0.8
    with pytest.raises(UserError, match=r"use load\(DIR\)\[seed\].play"):
        run[0].sender.describe([0])

    del ctd_jax.SETUPS["naming"], ctd_jax.METRICS["rounds"]  # The report needs only the folder.
    page = ctd_jax.report(tmp_path / "run").read_text("utf-8")
    assert all(text in page for text in ("<th>is_odd", "<th>rounds", "a1=3", "train_in_training"))
    with pytest.raises(UserError, match="setup=naming, which was defined in"):
        ctd_jax.load(tmp_path / "run")


def test_a_setup_refuses_the_keys_of_a_world():
    register()
    with pytest.raises(UserError, match=r"channel\.noise"):
        ctd_jax.run({"setup": "naming", "channel": {"noise": 0.1}})


@pytest.mark.slow
def test_a_population_of_a_users_agents_resets_and_resumes_as_an_unbroken_run(tmp_path):
    class Stopping(ctd_jax.Progress):
        def advanced(self, steps):
            signal.raise_signal(signal.SIGINT)

    register(steps=400)
    config = {"setup": "naming", "num_seeds": 2, "population": POPULATION | {"pairs": 2}}
    config["training"] = {"schedule": "constant"}
    results = ctd_jax.run(config, tmp_path / "whole")
    assert min(results["regimes"]["test"]["acc_pairs"]) > 0.95 and min(results["regimes"]["test"]["alikeness"]) > 0.95
    assert "2 senders and 2 receivers" in (tmp_path / "whole" / "report.html").read_text("utf-8")
    with pytest.raises(KeyboardInterrupt):
        ctd_jax.run(config, tmp_path / "broken", Stopping())
    ctd_jax.resume(tmp_path / "broken")
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "whole")


@pytest.mark.slow
def test_a_game_without_accuracy_or_phrases_is_selected_by_its_loss_and_reported(tmp_path):
    class Silent(Naming):
        def play(self, *arguments, training):
            losses, record = super().play(*arguments, training=training)
            return losses, ctd_jax.Interaction(record.turns)

    register(Silent())
    (config := tmp_path / "mine.py").write_text("def get_config(): return {'setup': 'naming', 'num_seeds': 1}")
    assert main(["run", f"--config={config}", f"--workdir={tmp_path / 'run'}"]) == 0
    scores = (run := ctd_jax.load(tmp_path / "run")).results["regimes"]["test"]
    assert scores["acc"] == [None] and scores["task_loss"][0] < 0.1 and run[0].lexicon == {}


@struct.dataclass
class Numbers:
    objects: np.ndarray
    style_size = 0

    def observe(self, observations, training):
        return self.objects[observations.objects]


class Embedded(Encoder):
    def features(self, inputs, training):
        return Network(16)(nn.Embed(6, 16)(inputs).sum(axis=1), training)


@pytest.mark.slow
def test_loaded_agents_take_the_integers_of_their_world(tmp_path):
    objects = all_combinations((3, 3))
    WORLDS["ids"] = lambda _: World(
        "ids", tuple("abcxyz"), objects, split_phrases(objects, (7, 1, 1), 0), Numbers(objects)
    )
    ENCODERS["embedded"] = Embedded
    ctd_jax.run(ctd_jax.load_config("values:smoke", SMALL | {"world": "ids", "agents.encoder": "embedded"}), tmp_path)
    sender, receiver, lexicon = ctd_jax.load(tmp_path)[0]
    message = sender.describe([[1, 3], [1, 4], [1, 5]])
    assert lexicon[message[0]] == "b" and receiver.choose(message, np.array([[0, 3], [1, 4], [2, 5]])) == 1
    with pytest.raises(UserError, match="values of the type int32"):
        sender.describe([[1.5, 3]])


class Twice(Mref):
    """The sender speaks twice, and only its second message counts."""

    def play(self, agents, batch, key, *, training):
        greeting = agents["channel"](jnp.ones((len(batch.sender.targets), 64)), training)
        losses, record = super().play(agents, batch, key, training=training)
        return losses, record.replace(turns=[greeting, *record.turns])


class MeanSender(nn.Module):
    @nn.compact
    def __call__(self, inputs, targets, distractors, training):
        return ctd_jax.functional.masked_mean(targets, Network(64)(inputs, training))


@pytest.mark.slow
def test_loaded_agents_of_several_turns_play_their_own_game_or_refuse(tmp_path):
    GAMES["twice"], AGENTS["mean"] = Twice, lambda settings: {"sender": MeanSender()}
    parts = {"game.kind": "twice", "agents.kind": "mean", "channel.num_words": 16}
    scores = ctd_jax.run(ctd_jax.load_config("values:smoke", SMALL | parts), tmp_path)["regimes"]["D"]
    assert min(scores["cbm_turn_2"]) > 0.5 > 0.2 > max(scores["cbm_turn_1"])
    run = ctd_jax.load(tmp_path)
    assert np.diag(ctd_jax.cross_play(run)).tolist() == scores["acc"]
    played = run[0].play(run.batch([f"a1=0, a2={n}" for n in range(4)], ["a1=1, a2=0", "a1=0, a2=0"]))
    assert len(played.turns) == 2 and played.scores.argmax() == 1
    for alone in (lambda: run[0].sender.describe(["a1=0, a2=0"]), lambda: run[0].receiver.scores([0], ["a1=0, a2=0"])):
        with pytest.raises(UserError, match="has 2 turns, so neither agent can play alone"):
            alone()


@pytest.mark.parametrize(("method", "cure"), [("__call__", "play"), ("cast", "round_spec")])
def test_a_method_that_no_game_calls_is_refused(method, cure):
    GAMES["mine"] = type("Mine", (Mref,), {method: lambda self: None})
    with pytest.raises(UserError, match=f"Mine.{method} would never be called; write {cure}"):
        ctd_jax.run(ctd_jax.load_config("values:smoke", {"game.kind": "mine"}))
