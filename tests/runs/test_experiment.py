import json
import shutil

import numpy as np
import pytest

import ctd_jax
from ctd_jax.reports.spread import mean_and_sd
from ctd_jax.runs.folder import RunFolder
from ctd_jax.training.plan import Plan
from ctd_jax.zoo.ctd.scoring import score_transcript
from helpers import ALL_REGIMES, contents, of_seed, same, stored, world
from marks import ANY_COMPANY


def run(workdir, overrides, name="thing:smoke"):
    return ctd_jax.run(ctd_jax.load_config(name, overrides), workdir)


@pytest.mark.slow
def test_a_small_thing_run_really_learns(tmp_path):
    results = run(tmp_path, {"decompose.steps": 600, "evaluation.rounds": 300})
    for scores in results["regimes"].values():
        assert min(scores["acc"] + scores["cbm"]) >= 0.97
    assert RunFolder(tmp_path).curves("decompose")[0]["validation_acc"] < 0.3


def test_results_are_strict_json_and_come_from_the_transcripts(smoke_run):
    workdir, results = smoke_run
    assert json.loads((workdir / "results.json").read_text(), parse_constant=pytest.fail) == results
    assert (results["format_version"], results["seeds"]) == (3, [0, 1])
    assert results["config"] == RunFolder(workdir).description()["config"]
    for regime, scores in of_seed(results, 1).items():
        transcript = RunFolder(workdir).transcript(regime, 1)
        assert len(transcript) == 100 and len(transcript[0]["message"]) == (1 if regime == "D" else 5)
        chance = {key: scores[key] for key in ("acc_chance", "acc_hard_chance")}
        assert scores == {"acc_binary": None, **score_transcript(transcript), **chance}
        assert all(row["correct"] == (row["choice"] == 0) for row in transcript)
    assert of_seed(results, 0) != of_seed(results, 1)


def test_c_d_has_the_steps_of_both_stages(smoke_run):
    last = {stage: RunFolder(smoke_run[0]).curves(stage)[-1]["step"] for stage in ("decompose", "compose", "scratch")}
    assert last == {"decompose": 40, "compose": 10, "scratch": 50}


@pytest.mark.parametrize(("first", "count"), [(1, 1), (0, 11)])
@ANY_COMPANY
@pytest.mark.slow
def test_a_seeds_result_does_not_depend_on_its_company(smoke_run, tmp_path, first, count):
    results = run(tmp_path, {"first_seed": first, "num_seeds": count, **ALL_REGIMES})
    assert of_seed(results, 1 - first) == of_seed(smoke_run[1], 1)


@pytest.mark.slow
@ANY_COMPANY
def test_nor_does_it_on_images(tmp_path):
    short = {"decompose.steps": 10, "regimes": "D", "agents.layers": "4/4/8,3/2/16"}
    alone, together = (
        run(tmp_path / str(n), {"first_seed": 3 - n, "num_seeds": n, **short}, "mnist:smoke") for n in (1, 3)
    )
    assert of_seed(alone, 0) == of_seed(together, 2)
    assert RunFolder(tmp_path / "1").curves("decompose")[-1] == RunFolder(tmp_path / "3").curves("decompose")[-1]


@pytest.mark.slow
def test_vectorised_seeds_learn_the_same_up_to_rounding(smoke_run, tmp_path):
    run(tmp_path, {"regimes": "D", "num_seeds": 9, "training.seed_batching": "vectorised"})
    ours, theirs = (
        [
            row["train_task_loss"]
            for row in RunFolder(folder).curves("decompose")
            if row["seed"] < 2 and row["step"] == 20
        ]
        for folder in (tmp_path, smoke_run[0])
    )
    assert len(ours) == 2 and ours == pytest.approx(theirs, rel=0.02)


@ANY_COMPANY
@pytest.mark.slow
def test_compose_can_start_later_from_another_runs_checkpoint(smoke_run, tmp_path):
    later = run(tmp_path, {"compose.init_from": smoke_run[0], "regimes": "CtD", "first_seed": 1, "num_seeds": 1})
    assert of_seed(later, 0)["CtD"] == of_seed(smoke_run[1], 1)["CtD"]
    assert not (tmp_path / "curves" / "decompose.csv").exists()


@pytest.mark.slow
def test_compose_inherits_agents_codebook_and_usage_or_the_codebook_alone(smoke_run, tmp_path):
    source = stored(smoke_run[0], "decompose")
    assert source.codebook.stats["usage"].sum() > 0.5
    for load, new in (("all", set()), ("codebook", {"sender", "receiver"})):
        changes = {"compose.init_from": smoke_run[0], "compose.steps": 0, "compose.load": load, "regimes": "CtD"}
        untrained = run(tmp_path / load, changes)["untrained"]
        assert untrained == {"decompose": []} | ({"compose": [0, 1]} if new else {})
        start = stored(tmp_path / load, "compose")
        assert {name for name in source if not same(start[name], source[name])} == new


@pytest.mark.slow
def test_a_compose_that_only_harms_keeps_the_state_before_it(smoke_run, tmp_path):
    results = run(tmp_path, {"compose.init_from": smoke_run[0], "compose.learning_rate": 30.0})
    assert results["selected_step"]["CtD"] == [0, 0]
    assert results["regimes"]["CtD"] == results["regimes"]["CtD-ZS"]


@pytest.mark.slow
def test_a_diverged_seed_is_reported_and_spoils_nothing(smoke_run, tmp_path, monkeypatch):
    train = Plan.train

    def poisoned(plan, state, *arguments):
        host = plan.trainer.placement.gather(state)
        host.agents.receiver.params["encoder"]["latent"]["bias"][0] = np.nan
        return train(plan, plan.trainer.placement.scatter(host), *arguments)

    monkeypatch.setattr(Plan, "train", poisoned)
    results = run(tmp_path, ALL_REGIMES)
    assert results["diverged"] == {regime: [0] for regime in results["regimes"]}
    assert {value for scores in of_seed(results, 0).values() for value in scores.values()} == {None}
    assert of_seed(results, 1) == of_seed(smoke_run[1], 1)
    assert mean_and_sd(results["regimes"]["D"]["acc"]) == (smoke_run[1]["regimes"]["D"]["acc"][1], None)


def test_the_same_run_keeps_its_finished_stages(smoke_run, tmp_path):
    workdir = shutil.copytree(smoke_run[0], tmp_path / "moved")
    before = contents(workdir)
    assert run(workdir, ALL_REGIMES) == smoke_run[1] and contents(workdir) == before
    (workdir / "results.json").unlink()
    shutil.rmtree(workdir / "checkpoints" / "compose")
    kept = contents(workdir / "checkpoints" / "decompose")
    assert run(workdir, ALL_REGIMES) == smoke_run[1]
    assert contents(workdir / "checkpoints" / "decompose") == kept


def test_tuning_on_validation_never_shows_a_test_phrase(smoke_run, tmp_path):
    run(tmp_path, {"evaluation.split": "validation", "compose.init_from": smoke_run[0], "regimes": "CtD-ZS"})
    thing = world("thing")
    for folder, split in ((tmp_path, "validation"), (smoke_run[0], "test")):
        allowed = {tuple(thing.concepts[concept] for concept in phrase) for phrase in thing.phrases[split]}
        assert {tuple(row["phrase"]) for row in RunFolder(folder).transcript("CtD-ZS", 0)} <= allowed
