"""The scripts in examples/, run as a user would run them, and the tutorial."""

import ast
import importlib
import runpy
from pathlib import Path

import numpy as np
import pytest

import ctd_jax
from helpers import same, stored

ROOT = Path(__file__).parents[1]
SCRIPTS = ("own_model", "three_stages", "own_game", "own_loss", "cross_play")


@pytest.fixture
def script(registries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_is_short_uses_public_names_and_stands_in_the_docs(name):
    source = (ROOT / "examples" / f"{name}.py").read_text("utf-8")
    used = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ctd_jax"):
            used += [(node.module, one.name) for one in node.names]
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ctd_jax":
            used.append(("ctd_jax", node.attr))
    assert used and all(home.count(".") < 2 and own in importlib.import_module(home).__all__ for home, own in used)
    assert source.count("\n") <= 40 and source in (ROOT / "docs" / "examples.md").read_text("utf-8")


def test_the_codebook_in_a_users_own_model_learns_a_word_for_each_point(script):
    errors = script("own_model")["errors"]
    assert len(set(errors[:, -1].tolist())) == 5 and errors[:, 0].min() > 0.5 and errors[:, -1].max() < 0.05


@pytest.mark.slow
def test_a_new_receiver_relearns_a_frozen_codebook(script):
    results, workdir = script("three_stages")["results"], Path("runs/three-stages").absolute()
    assert list(map(same, stored(workdir, "compose"), stored(workdir, "relearn"))) == [False, False, True]
    assert ctd_jax.read_curves(workdir).query("stage == 'relearn' and step == 0").validation_acc.max() < 0.2
    assert min(results["regimes"]["Relearned"]["acc"]) > 0.95


@pytest.mark.slow
def test_the_hinge_game_learns_and_its_margin_matters(script):
    table = script("own_game")["table"]
    assert table.cbm.min() > 0.9
    losses = [
        ctd_jax.read_curves(f"runs/hinge/runs/{cell}").validation_task_loss[:5].mean() for cell in table.cell.unique()
    ]
    assert losses[0] < 3 and losses[1] == pytest.approx(8, abs=0.5)  # An untrained receiver leads by about nothing.


@pytest.mark.slow
def test_the_new_loss_falls_and_the_logged_metrics_rise(script):
    means = script("own_loss")["curves"].groupby("step").mean(numeric_only=True)
    assert means.train_overlap[1000] < means.train_overlap[200] / 10
    assert (
        means.validation_words_in_use[1000] == 50 and means.validation_cbm[0] < 0.3 < 0.99 < means.validation_cbm[1000]
    )


@pytest.mark.slow
def test_five_seeds_understand_one_another_only_in_translation(script):
    made, own = script("cross_play"), np.eye(5, dtype=bool)
    assert made["as_said"].to_numpy()[own].min() > 0.99 and made["as_said"].to_numpy()[~own].max() < 0.2
    assert made["translated"].min(axis=None) > 0.95


@pytest.mark.slow
def test_the_tutorial_runs_as_a_notebook_and_shows_progress(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("DECOMPOSE: step" in output.get("text", "") for output in shown)
    assert max(len(output["data"]["text/plain"]) for output in shown if "data" in output) < 3000
    assert not any("warning" in output.get("text", "") for output in shown)
