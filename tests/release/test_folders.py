"""What commit 6a42e74 stored opens whole. tests/data/release-6a42e74/make.py made these folders."""

import json
import runpy
import shutil

import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.runs import checkpoints
from helpers import RELEASE, contents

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
    results["config"]["data"]["backbone"] = ""  # That release named one in every config.
    if results["config"]["world"] != "raven":
        del results["config"]["raven"]  # It gave every config this section too, which no other world could change.
    assert ctd_jax.resume(workdir).items() >= results.items()
    assert ctd_jax.run(ctd_jax.load_config(*MAKE["RUNS"][name]), workdir).items() >= results.items()
    assert contents(workdir).items() >= before.items()
    page = (workdir / "report.html").read_text("utf-8")
    assert all(f"{np.mean(scores['acc']):.3f}" in page for scores in results["regimes"].values())
    assert ("Cosine similarity" in page) == (name in ("codebook", "pictures")) and "DECOMPOSE" in page
    assert ("commonest word at each place" in page) == (name == "raven")
    assert len(ctd_jax.read_transcript(workdir, seed=0)) == results["config"]["evaluation"]["rounds"]


@pytest.mark.parametrize("name", FINISHED)
@pytest.mark.slow
def test_its_checkpoints_give_its_scores_again(quick_compilation, full_precision, tmp_path, name):
    workdir = shutil.copytree(RELEASE / name, tmp_path / name)
    (workdir / "results.json").unlink()
    again, before = ctd_jax.resume(workdir), results_of(RELEASE / name)
    assert again["selected_step"] == before["selected_step"] and list(again["regimes"]) == list(before["regimes"])
    for regime, scores in before["regimes"].items():
        earlier = {key: again["regimes"][regime][key] for key in scores}
        assert earlier == {key: pytest.approx(values, abs=1e-6) for key, values in scores.items()}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["resume", pytest.param("run", marks=pytest.mark.slow)])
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


@pytest.mark.slow
def test_it_lends_teaches_and_cross_plays(quick_compilation, tmp_path):
    name, changes = MAKE["RUNS"]["codebook"]
    before = results_of(RELEASE / "codebook")["regimes"]
    config = ctd_jax.load_config(name, changes | {"compose.init_from": RELEASE / "codebook", "regimes": "CtD-ZS"})
    assert ctd_jax.run(config, tmp_path)["regimes"]["CtD-ZS"]["cbm"] == before["CtD-ZS"]["cbm"]
    matrix = ctd_jax.cross_play(ctd_jax.load(tmp_path), ctd_jax.load(RELEASE / "codebook", "CtD-ZS"))
    assert np.diag(matrix).tolist() == before["CtD-ZS"]["acc"]
    assert all(own[-1] > 0.8 for own in ctd_jax.teach(RELEASE / "codebook", steps=40, checks=1)["acc"])


def test_a_lender_with_other_agents_is_refused_with_the_keys_to_set(tmp_path):
    name, changes = MAKE["RUNS"]["raven"]
    changes = changes | {"compose.init_from": RELEASE / "raven" / "checkpoints" / "decompose"}
    with pytest.raises(ctd_jax.UserError, match=r"raven\.ramp is 2\.0 there and 0\.0 here"):
        ctd_jax.run(ctd_jax.load_config(name, changes), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_a_later_format_is_refused_and_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 4)
        checkpoints.save(tmp_path / "later", {"step": np.zeros(1)})
    with pytest.raises(ctd_jax.UserError, match="format version 4, newer than 3") as refusal:
        checkpoints.restore(tmp_path / "later")
    assert not isinstance(refusal.value, checkpoints.Damaged)
