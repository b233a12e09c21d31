"""What commit 9aad51a stored opens whole. tests/data/release-9aad51a/make.py made these folders."""

import json
import runpy
import shutil

import numpy as np
import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.runs.folder import RunFolder
from helpers import RELEASE, contents
from marks import BACKBONES

STORED = RELEASE.with_name("release-9aad51a")
MAKE = runpy.run_path(str(STORED / "make.py"))
RUNS = [pytest.param(name, marks=[BACKBONES, pytest.mark.slow] * (name == "backbone")) for name in MAKE["RUNS"]]
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Makes a copy of the folders and their data the working folder, since they name the data by relative paths."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    return tmp_path / "copy"


@pytest.mark.parametrize("name", RUNS)
def test_its_agents_say_and_understand_what_they_did(quick_compilation, full_precision, name):
    """Those on a backbone were trained on the middle of each picture, and still see that."""
    said = MAKE["talk"](STORED / name, name)
    assert said.keys() == EXPECTED[name].keys()
    for seed, expected in EXPECTED[name].items():
        assert (said[seed]["messages"], said[seed]["lexicon"]) == (expected["messages"], expected["lexicon"])
        np.testing.assert_allclose(said[seed]["scores"], expected["scores"], atol=2e-3)


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_reports_and_is_left_as_it_is(copy, name):
    before, results = contents(copy / name), json.loads((copy / name / "results.json").read_text())
    if results["config"]["world"] != "raven":
        del results["config"][
            "raven"
        ]  # That release gave every config this section, which no other world could change.
    del results["config"]["discovery"]["crispness"]  # Today's search for concepts has no such key.
    assert ctd_jax.resume(name) == results
    if name in ("table", "pictures", "population"):
        assert ctd_jax.run(ctd_jax.load_config(*MAKE["RUNS"][name]), name) == results
    assert contents(copy / name).items() >= before.items()
    page = (copy / name / "report.html").read_text("utf-8")
    assert all(f"{np.mean(scores['acc']):.3f}" in page for scores in results["regimes"].values())


@pytest.mark.parametrize("name", ["table", "pictures"])
@pytest.mark.slow
def test_an_unfinished_run_on_a_users_data_keeps_its_snapshots_and_starts_again(quick_compilation, copy, capsys, name):
    folder = copy / f"half-way-{name}"
    before = {path.relative_to(folder): content for path, content in contents(folder).items()}
    assert main(["resume", str(folder)]) == 0
    said, (aside,) = capsys.readouterr(), folder.glob("before-upgrade-*")
    assert "trains again from the start" in said.err and aside.name in said.err and "resuming" not in said.out
    assert {path.relative_to(aside): content for path, content in contents(aside).items()} == before
    assert any("trains again" in warning for warning in RunFolder(folder).results()["warnings"])


@pytest.mark.slow
def test_an_unfinished_population_goes_on(quick_compilation, copy, capsys):
    assert main(["resume", "half-way-population"]) == 0 and "resuming at step 150" in capsys.readouterr().out
    ours, theirs = (ctd_jax.read_curves(name) for name in ("half-way-population", "population"))
    np.testing.assert_allclose(ours.train_task_loss, theirs.train_task_loss, rtol=0.02)


@pytest.mark.slow
def test_an_unfinished_run_on_mnist_goes_on_under_the_easier_rule(copy):
    results = ctd_jax.run(ctd_jax.load_config(*MAKE["DIGITS"]), "half-way-mnist")
    assert not results["config"]["data"]["mirror_distractors"] and not results["config"]["data"]["split_mirrors"]
    last = float(EXPECTED["half-way-mnist"][-1].split(",")[2])
    assert ctd_jax.read_curves("half-way-mnist").train_task_loss.iloc[-1] == pytest.approx(last, rel=0.02)
    assert not list((copy / "half-way-mnist").glob("before-upgrade-*"))


def test_agents_that_may_have_seen_todays_test_rows_lend_nothing(copy):
    name, changes = MAKE["RUNS"]["table"]
    with pytest.raises(ctd_jax.UserError, match="reads and splits data differently"):
        ctd_jax.run(ctd_jax.load_config(name, changes | {"compose.init_from": "table"}), "later")


@pytest.mark.parametrize("senders", [1, 3])
def test_a_population_is_not_resized_by_borrowing(copy, senders):
    name, changes = MAKE["RUNS"]["population"]
    config = ctd_jax.load_config(name, changes | {"compose.init_from": "population", "population.senders": senders})
    with pytest.raises(ctd_jax.UserError, match=rf"population\.senders=2 .* this run has {senders} and 2"):
        ctd_jax.run(config, "later")
