import dataclasses
import signal

import jax
import numpy as np
import optax
import pytest

import ctd_jax
from ctd_jax import Stage, UserError
from ctd_jax.cli import main
from ctd_jax.config.systems import system_of
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.state import join, lone_pair, split
from helpers import RAVEN, outputs, same, settings, stored

pytestmark = pytest.mark.usefixtures("registries")


class Last(ctd_jax.Extension):
    """Notes each stage's latest state, where a checkpoint has only the selected one."""

    seen = {}  # noqa: RUF012

    def between_bursts(self, owners, burst):
        self.seen[burst.stage] = ctd_jax.Owners(*(owner._replace(optimiser=()) for owner in owners))


def run(workdir, stages, progress=None, name="thing:smoke", **changes):
    ctd_jax.CURRICULA["mine"] = lambda settings: [*ctd_jax.standard_curriculum(settings), *stages]
    return ctd_jax.run(ctd_jax.load_config(name, {"curriculum": "mine", "regimes": "D"} | changes), workdir, progress)


def after(name, **fields):
    return Stage(name, "single", 10, validations=1, start="decompose", extensions=(Last(),), **fields)


@pytest.fixture
def borrowing(smoke_run):
    return {"compose.init_from": smoke_run[0]}


def test_who_is_frozen_stays_bit_for_bit_under_weight_decay_and_restarts(quick_compilation, tmp_path, borrowing):
    frozen = [("sender",), ("receiver", "codebook"), ("sender", "receiver", "codebook")]
    stages = [after(f"s{number}", freeze=names) for number, names in enumerate(frozen)]
    run(tmp_path, stages, **borrowing, **{"training.weight_decay": 0.1, "channel.dead_usage": 1.0})
    before = stored(tmp_path, "decompose")
    for stage in stages:
        for name, old, new in zip(before._fields, before, Last.seen[stage.name], strict=True):
            assert same(old.params, new.params) == same(old.stats, new.stats) == (name in stage.freeze)


def test_at_a_learning_rate_of_0_no_parameter_moves(quick_compilation, tmp_path, borrowing):
    run(tmp_path, [after("still", learning_rate=0.0)], **borrowing, **{"channel.dead_usage": 1.0, "channel.ema": True})
    assert all(same(a.params, b.params) for a, b in zip(stored(tmp_path, "decompose"), Last.seen["still"], strict=True))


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
    config = settings(name, changes)
    trainer = system_of(config.world).experiment(config).curriculum["compose"].trainer
    sender, receiver, codebook = owners = split(trainer.variable_shapes, trainer.learner.game.owner_of)
    found = [{**own.params.get("channel", {}), **own.stats.get("channel", {})} for own in (sender, receiver)]
    assert tuple(" ".join(sorted(own)) for own in (*found, codebook.params | codebook.stats)) == halves
    assert (
        "receiver" not in sender.params and "sender" not in receiver.params and join(owners) == trainer.variable_shapes
    )


def test_a_reset_draws_new_weights_for_that_agent_alone_and_the_stage_is_scored(tmp_path, borrowing, smoke_run):
    stages = [
        Stage(name, "single", 0, start="decompose", reset=("receiver",), regimes={name.upper(): "single"})
        for name in "ab"
    ]
    results = run(tmp_path, stages, **borrowing)
    before, one, other = (stored(tmp_path, name) for name in ("decompose", "a", "b"))
    assert list(map(same, before, one)) == [True, False, True] and not same(one.receiver.params, other.receiver.params)
    assert results["regimes"]["A"]["cbm"] == results["regimes"]["D"]["cbm"] == smoke_run[1]["regimes"]["D"]["cbm"]
    assert max(results["regimes"]["A"]["acc"]) < 0.2 and results["untrained"]["a"] == [0, 1]
    del ctd_jax.CURRICULA["mine"]  # The folder alone is enough to load and to report.
    loaded = ctd_jax.load(tmp_path)
    assert (loaded.regime, loaded.length) == ("B", 1) and same(
        loaded[1].sender.own, jax.tree.map(lambda x: x[1], lone_pair(before).sender)
    )
    assert "<h3>b</h3>" in ctd_jax.report(tmp_path).read_text("utf-8")


def test_each_owner_has_its_own_optimiser_and_resumes_with_it(quick_compilation, tmp_path, borrowing):
    def push(size):
        """Adds to every parameter a step that grows, from a state that does not begin at zero."""
        return optax.GradientTransformation(
            lambda params: np.float32(1),
            lambda g, count, _: (jax.tree.map(lambda x: 0 * x + size * count, g), count + 1),
        )

    class Stopping(ctd_jax.Progress):
        def advanced(self, steps):
            signal.raise_signal(signal.SIGINT)

    optimisers = {"sender": push(0.001), "receiver": lambda rate: push(rate)}
    stage = dataclasses.replace(after("own", optimisers=optimisers, learning_rate=0.002), validations=2)
    changes = borrowing | {"training.schedule": "constant", "training.allow_changed_code": True}
    run(tmp_path / "whole", [stage], **changes)
    for owner, total in (("sender", 0.055), ("receiver", 0.11)):
        old, new = (getattr(own, owner).params for own in (stored(tmp_path / "whole", "decompose"), Last.seen["own"]))
        jax.tree.map(lambda a, b, total=total: np.testing.assert_allclose(b - a, total, atol=1e-5), old, new)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "broken", [stage], Stopping(), **changes)
    assert RunFolder(tmp_path / "broken").snapshot_steps("own") == [5]
    with pytest.raises(UserError, match="does not fit its agents and optimisers"):
        run(tmp_path / "broken", [dataclasses.replace(stage, optimisers={})], **changes)
    with pytest.raises(UserError, match="holds another curriculum"):
        run(tmp_path / "broken", [dataclasses.replace(stage, steps=20)], **changes)
    run(tmp_path / "broken", [stage], **changes)
    assert outputs(tmp_path / "broken") == outputs(tmp_path / "whole")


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
        (lambda: Stage("x", "single", 1, extensions=(Last,)), "instances of Extension"),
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
    config = settings("thing", {"channel.kind": "gumbel", "compose.freeze": "codebook"})
    system_of("thing").experiment(config)
    assert "compose.freeze names the codebook, but that stage trains none" in caplog.text


@pytest.mark.parametrize("change", ["raven.ramp=2", "raven.tanh=True"])
def test_a_checkpoint_whose_agents_compute_something_else_is_refused(raven_run, tmp_path, capsys, change):
    flags = [f"--config.{key}={value}" for key, value in (RAVEN | {"compose.init_from": raven_run}).items()]
    assert main(["run", "--config=raven:smoke", *flags, f"--config.{change}", f"--workdir={tmp_path / 'run'}"]) == 2
    assert f"does not fit this run: {change.partition('=')[0]} is" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
