"""What commit 6a42e74 stored opens whole. tests/data/release-6a42e74/make.py made these folders."""

import json
import runpy
import shutil

import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.config import to_settings
from ctd_jax.runs import checkpoints
from ctd_jax.runs.folder import RunFolder
from ctd_jax.runs.revisions import CHANGES
from ctd_jax.settings import of_stored
from helpers import RELEASE, STORED, contents

MAKE = runpy.run_path(str(RELEASE / "make.py"))
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
FINISHED = list(MAKE["RUNS"])


def results_of(workdir):
    return json.loads((workdir / "results.json").read_text())


@pytest.mark.parametrize("name", FINISHED)
def test_its_agents_say_and_understand_what_they_did(quick_compilation, full_precision, name):
    said = MAKE["talk"](RELEASE / name, name)
    assert said.keys() == EXPECTED[name].keys()
    for seed, expected in EXPECTED[name].items():
        assert (said[seed]["messages"], said[seed]["lexicon"]) == (expected["messages"], expected["lexicon"])
        np.testing.assert_allclose(said[seed]["scores"], expected["scores"], atol=1e-3)


@pytest.mark.parametrize("name", FINISHED)
def test_it_reports_and_its_own_command_finds_it_finished(tmp_path, name):
    workdir = shutil.copytree(RELEASE / name, tmp_path / name)
    before, results = contents(workdir), results_of(workdir)
    assert ctd_jax.resume(workdir) == results == ctd_jax.run(ctd_jax.load_config(*MAKE["RUNS"][name]), workdir)
    assert contents(workdir).items() >= before.items()
    page = (workdir / "report.html").read_text("utf-8")
    assert all(f"{np.mean(scores['acc']):.3f}" in page for scores in results["regimes"].values())
    assert ("Cosine similarity" in page) == (name in ("codebook", "pictures")) and "DECOMPOSE" in page
    assert ("commonest word at each place" in page) == (name == "raven")
    assert len(ctd_jax.read_transcript(workdir, seed=0)) == results["config"]["evaluation"]["rounds"]


@pytest.mark.parametrize("name", FINISHED)
def test_its_checkpoints_give_its_scores_again(quick_compilation, full_precision, tmp_path, name):
    workdir = shutil.copytree(RELEASE / name, tmp_path / name)
    (workdir / "results.json").unlink()
    again, before = ctd_jax.resume(workdir), results_of(RELEASE / name)
    assert again["selected_step"] == before["selected_step"] and list(again["regimes"]) == list(before["regimes"])
    for regime, scores in before["regimes"].items():
        earlier = {key: again["regimes"][regime][key] for key in scores}
        assert earlier == {key: pytest.approx(values, abs=1e-6) for key, values in scores.items()}


@pytest.mark.parametrize("command", ["resume", "run"])
@pytest.mark.slow
def test_a_run_that_was_stopped_half_way_ends_as_it_would_have(tmp_path, capsys, command):
    workdir, expected = shutil.copytree(RELEASE / "half-way", tmp_path / "run"), EXPECTED["half-way"]
    name, changes = MAKE["HALF_WAY"]
    flags = [f"--config={name}", f"--workdir={workdir}", *(f"--config.{key}={own}" for key, own in changes.items())]
    assert main([command, *(flags if command == "run" else [str(workdir)])]) == 0
    assert "DECOMPOSE: resuming at step 250" in capsys.readouterr().out
    results, curves = results_of(workdir), (workdir / "curves/decompose.csv").read_text().splitlines()
    assert results["selected_step"] == expected["selected_step"] and curves[:7] == expected["curves"][:7]
    # A fresh Adam, or the losses since step 200 forgotten, would move the training losses far more than rounding does.
    ours, theirs = (np.array([line.split(",") for line in own[7:]], float) for own in (curves, expected["curves"]))
    np.testing.assert_allclose(ours[:, :4], theirs[:, :4], rtol=1e-3)
    for regime, scores in expected["regimes"].items():
        for key in ("acc", "cbm", "exact"):
            assert results["regimes"][regime][key] == pytest.approx(scores[key], abs=0.021)


def test_it_lends_teaches_and_cross_plays(quick_compilation, tmp_path):
    name, changes = MAKE["RUNS"]["codebook"]
    before = results_of(RELEASE / "codebook")["regimes"]
    config = ctd_jax.load_config(name, changes | {"compose.init_from": RELEASE / "codebook", "regimes": "CtD-ZS"})
    assert ctd_jax.run(config, tmp_path)["regimes"]["CtD-ZS"]["cbm"] == before["CtD-ZS"]["cbm"]
    matrix = ctd_jax.cross_play(ctd_jax.load(tmp_path), ctd_jax.load(RELEASE / "codebook", "CtD-ZS"))
    assert np.diag(matrix).tolist() == before["CtD-ZS"]["acc"]
    assert all(own[-1] > 0.8 for own in ctd_jax.teach(RELEASE / "codebook", steps=40, checks=1)["acc"])


def test_a_borrower_keeps_the_agents_of_its_lenders_day_and_nothing_else(tmp_path, caplog):
    name, changes = MAKE["RUNS"]["raven"]
    config = ctd_jax.load_config(name, changes | {"compose.init_from": RELEASE / "raven" / "checkpoints" / "decompose"})
    kept = {"raven.ramp": 2.0, "raven.blank_table": False, "raven.small_start": False, "raven.redraw": False}
    assert RunFolder(tmp_path).kept_defaults(config.to_dict()) == kept | {"raven.scaled_pretraining": False}
    (tmp_path / "results.json").touch()  # The folder is refused once the checkpoint is read, which spares the training.
    with pytest.raises(ctd_jax.UserError, match="an unknown run"):
        ctd_jax.run(config, tmp_path)
    assert "or its lender in" in caplog.text


@pytest.mark.parametrize(
    ("name", "then"),
    [
        ("raven", runpy.run_path(str(RELEASE.parents[2] / "configs" / "raven.py"))["RAMP"]),
        (
            "raven:paper",
            {f"raven.{key}": False for key in ("closing_token", "passes", "sampled_feedback", "shared_pretraining")}
            | {"raven.pretraining_problems": 2000, "channel.baseline_decay": 0.9},
        ),
    ],
)
def test_a_raven_folder_of_revision_4_keeps_its_recipe(tmp_path, name, then):
    before = ctd_jax.load_config(name, then).to_dict()
    (tmp_path / "config.json").write_text(
        json.dumps({"format_version": 2, "revision": 4, "config": before, "data": {}})
    )
    assert RunFolder(tmp_path).kept_defaults(ctd_jax.load_config(name).to_dict()) == then


def test_a_checkpoint_of_a_later_format_is_refused_and_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 3)
        checkpoints.save(tmp_path / "later", {"step": np.zeros(1)})
    with pytest.raises(ctd_jax.UserError, match="format version 3, newer than 2") as refusal:
        checkpoints.restore(tmp_path / "later")
    assert not isinstance(refusal.value, checkpoints.Damaged)


@pytest.mark.parametrize(
    ("name", "then"),
    [
        (
            "raven:paper",
            {"raven.small_start": False, "raven.redraw": False, "channel.embedding": 32, "decompose.steps": 120},
        ),
        ("thing:open", {"agents.self_check": 0.0}),
    ],
)
def test_a_folder_of_revision_3_keeps_its_recipe(tmp_path, name, then):
    before = ctd_jax.load_config(name, then).to_dict()
    del before["raven"]["small_start"], before["raven"]["redraw"], before["discovery"], before["decompose"]["oracle"]
    (tmp_path / "config.json").write_text(
        json.dumps({"format_version": 2, "revision": 3, "config": before, "data": {}})
    )
    assert RunFolder(tmp_path).kept_defaults(ctd_jax.load_config(name).to_dict()) == then
    assert not of_stored(before).raven.redraw and of_stored(before).has_oracle


def test_an_mnist_folder_from_before_pictures_were_reused_keeps_its_rounds(tmp_path):
    today, before = ctd_jax.load_config("mnist").to_dict(), ctd_jax.load_config("mnist").to_dict()
    del before["evaluation"]["reuse"], before["training"]["deterministic"]
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1, "config": before, "data": {}}))
    assert today["evaluation"]["reuse"] == 8 and RunFolder(tmp_path).kept_defaults(today) == {"evaluation.reuse": 1}
    assert of_stored(before).evaluation.reuse == 1


@pytest.mark.parametrize(("world", "kept"), [("shape", {"decompose.steps": 1600}), ("thing", {})])
def test_only_a_shape_folder_keeps_the_steps_that_were_shapes_default(tmp_path, world, kept):
    before, today = (ctd_jax.load_config(world, {"decompose.steps": steps}).to_dict() for steps in (1600, 2200))
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1, "config": before, "data": {}}))
    assert RunFolder(tmp_path).kept_defaults(today) == kept
    assert ctd_jax.load_config("shape").decompose.steps == 2200


def test_a_custom_folder_keeps_its_recipe_and_has_no_backbone(tmp_path):
    stored = json.loads((STORED / "config.json").read_text())["config"]
    then = {change.key: change.then for change in CHANGES if (change.world, change.channel) == ("custom", "")}
    before = ctd_jax.load_config("custom", then).to_dict()
    before["data"] = {key: before["data"][key] for key in stored["data"]} | {"backbone": stored["data"]["backbone"]}
    (tmp_path / "config.json").write_text(
        json.dumps({"format_version": 2, "revision": 2, "config": before, "data": {}})
    )
    assert RunFolder(tmp_path).kept_defaults(ctd_jax.load_config("custom").to_dict()) == then
    assert before["data"]["backbone"] == "microsoft/resnet-50" and not to_settings(before).data.backbone
    assert to_settings({"world": "custom", "data": {"backbone": "microsoft/resnet-50"}}).data.backbone
