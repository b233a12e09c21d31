"""A curriculum of the user's own, on a config's world."""

import dataclasses

import optax
import pytest

import ctd_jax
from ctd_jax import Stage, UserError
from ctd_jax.cli import main
from ctd_jax.training.state import take
from helpers import RAVEN, plans, same, settings, stored

pytestmark = pytest.mark.usefixtures("registries")


def run(workdir, stages, progress=None, name="thing:smoke", **changes):
    ctd_jax.CURRICULA["mine"] = lambda settings: [*ctd_jax.standard_curriculum(settings), *stages]
    return ctd_jax.run(ctd_jax.load_config(name, {"curriculum": "mine", "regimes": "D"} | changes), workdir, progress)


def test_the_key_freeze_reaches_its_stage_and_c_d_follows_decompose():
    config = settings(
        "thing", {"decompose.freeze": "receiver", "compose.freeze": " sender, codebook", "regimes": "CtD,C/D"}
    )
    assert [stage.freeze for stage in ctd_jax.standard_curriculum(config)] == [
        ("receiver",),
        ("sender", "codebook"),
        ("receiver",),
    ]
    assert ctd_jax.standard_curriculum(settings("raven", {"compose.freeze": "sender"}))[1].freeze == ("sender",)
    with pytest.raises(UserError, match=r"compose\.freeze holds 'speaker'; list some of sender, receiver, codebook"):
        settings("thing", {"compose.freeze": "speaker"})


@pytest.mark.parametrize(
    ("name", "changes", "halves"),
    [
        ("thing", {"channel.send_indices": True}, ("", "embeddings", "strengths usage words")),
        (
            "thing",
            {"channel.kind": "reinforce"},
            (
                "baseline batches first_state outputs sender_cell sender_embedding start",
                "meaning receiver_embedding receiver_gru",
                "",
            ),
        ),
        ("raven:smoke", {"channel.kind": "silent"}, ("", "meaning", "")),
    ],
)
def test_each_agent_owns_its_half_of_the_channel(name, changes, halves):
    sender, receiver, codebook = map(
        plans(name, changes)["compose"].trainer.shapes.get, ("sender", "receiver", "codebook")
    )
    found = [agent.params.get("channel", {}) | agent.stats.get("channel", {}) for agent in (sender, receiver)]
    assert tuple(" ".join(sorted(names)) for names in (*found, codebook.params | codebook.stats)) == halves


def test_a_reset_draws_new_weights_for_that_agent_alone_and_the_stage_is_scored(tmp_path, smoke_run):
    stages = [
        Stage(name, "single", 0, start="decompose", reset=("receiver",), regimes={name.upper(): "single"})
        for name in "ab"
    ]
    results = run(tmp_path, stages, **{"compose.init_from": smoke_run[0]})
    before, one, other = (stored(tmp_path, name) for name in ("decompose", "a", "b"))
    assert {name for name in before if not same(before[name], one[name])} == {"receiver"}
    assert not same(one.receiver.params, other.receiver.params)
    assert results["regimes"]["A"]["cbm"] == results["regimes"]["D"]["cbm"] == smoke_run[1]["regimes"]["D"]["cbm"]
    assert max(results["regimes"]["A"]["acc"]) < 0.2 and results["untrained"]["a"] == [0, 1]
    del ctd_jax.CURRICULA["mine"]  # The folder alone is enough to load and to report.
    loaded = ctd_jax.load(tmp_path)
    assert (loaded.regime, loaded.length) == ("B", 1) and same(loaded[1].sender.state, take(before.sender, (1, 0)))
    assert "<h3>b</h3>" in ctd_jax.report(tmp_path).read_text("utf-8")


@pytest.mark.slow
def test_rule_raven_takes_a_third_stage_too(quick_compilation, tmp_path, raven_run):
    third = Stage("third", "joint", 2, start="compose", freeze=("sender",), regimes={"After": "Inpo-ood"})
    changes = RAVEN | {"regimes": "ID,Inpo-ood", "compose.steps": 0, "compose.init_from": raven_run}
    results = run(tmp_path, [third], name="raven:smoke", **changes, **{"evaluation.curves": "num_words"})
    assert same(stored(tmp_path, "third").sender, stored(tmp_path, "compose").sender)
    before, later = (ctd_jax.read_transcript(tmp_path, regime).message.tolist() for regime in ("Inpo-ood", "After"))
    assert before == later and list(results["regimes"]) == ["ID", "Inpo-ood", "After"]
    assert ctd_jax.read_curves(tmp_path).validation_num_words.between(1, 14).all()


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (lambda: Stage("../x", "single", 1), "lower-case letters"),
        (lambda: Stage("decompose", "single", 1), "Two stages are named decompose"),
        (lambda: Stage("x", "pairs", 1), "choose one of single, composite"),
        (lambda: Stage("x", "single", -1), r"x\.steps is -1"),
        (lambda: Stage("x", "single", 1, start="later"), "give an earlier one: decompose"),
        (lambda: Stage("x", "single", 1, reset=("receiver",)), "has no start"),
        (lambda: Stage("x", "single", 1, freeze="listener"), "x.freeze holds 'listener'"),
        (lambda: Stage("x", "single", 1, regimes={"d": "single"}), "Two regimes"),
        (lambda: Stage("x", "single", 1, regimes={"../d": "single"}), "A regime is named"),
        (lambda: Stage("x", "single", 1, freeze=("sender",), optimisers={"sender": optax.sgd}), "leave one out"),
        (lambda: Stage("x", "single", 1, extensions=(ctd_jax.Extension,)), "instances of Extension"),
        (
            lambda: Stage("x", "single", 1, batch=dataclasses.replace(ctd_jax.Settings().compose, rounds=999)),
            "each pool",
        ),
    ],
)
def test_a_mistake_in_a_stage_is_named_before_anything_is_written(tmp_path, stage, cause):
    with pytest.raises(UserError, match=cause):
        run(tmp_path / "run", [stage()])
    assert not list(tmp_path.iterdir())


def test_freezing_a_codebook_that_is_not_there_gets_a_warning(caplog):
    plans("thing", {"channel.kind": "gumbel", "compose.freeze": "codebook"})
    assert "compose.freeze names the codebook, but that stage trains none" in caplog.text


@pytest.mark.parametrize("change", ["raven.ramp=2", "raven.tanh=True"])
@pytest.mark.slow
def test_a_checkpoint_whose_agents_compute_something_else_is_refused(raven_run, tmp_path, capsys, change):
    flags = [f"--config.{key}={value}" for key, value in (RAVEN | {"compose.init_from": raven_run}).items()]
    assert main(["run", "--config=raven:smoke", *flags, f"--config.{change}", f"--workdir={tmp_path / 'run'}"]) == 2
    assert f"does not fit this run: {change.partition('=')[0]} is" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
