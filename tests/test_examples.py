"""The scripts in examples/, run as a user would run them."""

import ast
import importlib
import json
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

import ctd_jax
from helpers import same, stored

ROOT = Path(__file__).parents[1]
SCRIPTS = ("own_model", "three_stages", "own_game", "own_loss", "cross_play")
SCRIPTS += ("lewis", "dialogue", "own_channel", "own_metric", "one_compilation")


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
    assert source.count("\n") <= 40 and f"[{name}.py]" in (ROOT / "docs" / "how-to" / "examples.md").read_text("utf-8")


def test_the_codebook_in_a_users_own_model_learns_a_word_for_each_point(script):
    errors = script("own_model")["errors"]
    assert len(set(errors[:, -1].tolist())) == 5 and errors[:, 0].min() > 0.5 and errors[:, -1].max() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "least"), [("Gumbel", 0.95), ("Reinforce", 0.5), ("Codebook", 0.95)])
def test_a_users_agents_learn_the_signalling_game_on_each_channel(channel, least):
    source = (ROOT / "examples" / "lewis.py").read_text("utf-8").replace("channels.Gumbel(", f"channels.{channel}(")
    exec(source.replace("seeds=5", "seeds=2") if channel != "Gumbel" else source, made := {"__name__": "__main__"})
    scores = made["trained"].scores
    assert scores.acc.min() > least and scores.topsim.min() > 0.1  # Chance is 1/36, and 0.


@pytest.mark.slow
def test_the_dialogue_is_stored_with_every_turn_and_its_loaded_agents_play_the_same_game(script):
    made = script("dialogue")
    scores, rounds = made["results"]["regimes"]["validation"], ctd_jax.read_transcript("runs/dialogue", seed=0)
    assert np.mean(scores["acc"]) > 0.9  # One word of eight allows 0.5.
    assert np.diag(made["matrix"]).tolist() == scores["acc"] and made["matrix"].to_numpy().min() < 0.3
    played = made["run"][0].play(np.array([[int(concept[-1]) for concept in phrase] for phrase in rounds.phrase]))
    assert [turn.word_lists for turn in played.turns] == [rounds[f"turn_{n}"].tolist() for n in (1, 2, 3)]
    assert played.correct.tolist() == rounds.correct.tolist()
    alone = ctd_jax.metrics.score(rounds.turn_2, rounds.phrase)
    assert (
        alone["ami"] == scores["ami_turn_2"][0] and "Turn 2: receiver" in Path("runs/dialogue/report.html").read_text()
    )


@pytest.mark.slow
def test_finite_scalar_quantisation_learns_and_must_state_its_vocabulary(script):
    made = script("own_channel")
    assert min(made["results"]["regimes"]["D"]["acc"]) > 0.95
    sender, receiver, _ = ctd_jax.load("runs/fsq")[0]
    message = sender.describe([f"a1=2, a2={value}" for value in range(4)])
    assert receiver.choose(message, ["a1=0, a2=1", "a1=2, a2=1"]) == 1
    del made["Fsq"].vocabulary
    with pytest.raises(ctd_jax.UserError, match=r"Fsq sent the word .* its vocabulary has the words 0 to 11"):
        ctd_jax.run(ctd_jax.load_config("values:smoke", {"channel.kind": "fsq", "regimes": "D"}), "runs/unstated")
    assert not Path("runs/unstated/curves").exists()


@pytest.mark.slow
def test_a_metric_reaches_the_results_the_reports_and_the_table(script):
    table = script("own_metric")["table"]
    best = table[table["channel.num_words"] == 12]
    assert best.top_word_share.tolist() == [0.084] * 5  # Each of 12 concepts has 83 or 84 of the 1,000 rounds.
    run = Path("runs/top-word/runs") / best.cell.iloc[0]
    assert json.loads((run / "results.json").read_text())["regimes"]["D"]["top_word_share"] == [0.084] * 5
    assert "top_word_share<br><small>The share of all sent words" in (run / "report.html").read_text("utf-8")
    assert all(
        "top_word_share" in Path(f"runs/top-word/{name}").read_text("utf-8") for name in ("results.csv", "report.html")
    )


@pytest.mark.slow
def test_a_grid_compiles_as_often_as_one_of_its_cells_and_gives_that_cell_the_same_results(script, caplog):
    def programs(action):
        caplog.clear()
        with jax.log_compiles():
            return action(), caplog.text.count("Compiling jit(sharded)")

    made, in_grid = programs(lambda: script("one_compilation"))
    table = made["table"]
    cell = dict(zip(made["grid"], (0.2, 0.1, 20.0), strict=True))
    results, alone = programs(lambda: ctd_jax.run(ctd_jax.load_config("values", made["fixed"] | cell), "runs/alone"))
    together = table[(table[list(cell)] == list(cell.values())).all(axis=1)]
    assert in_grid == alone == 3  # To initialise, to train and to score.
    assert ctd_jax.read_curves(f"runs/grid/runs/{together.cell.iloc[0]}").equals(ctd_jax.read_curves("runs/alone"))
    assert together.acc.tolist() == results["regimes"]["D"]["acc"]
    assert table.groupby("channel.noise").acc.mean().tolist() == pytest.approx([1, 0.83], abs=0.02)


@pytest.mark.slow
def test_a_new_receiver_relearns_a_frozen_codebook(script):
    results, workdir = script("three_stages")["results"], Path("runs/three-stages").absolute()
    before, after = stored(workdir, "compose"), stored(workdir, "relearn")
    assert [name for name in before if same(before[name], after[name])] == ["codebook"]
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
def test_a_notebook_shows_progress_and_a_short_result(tmp_path):
    import nbclient
    import nbformat

    cell = nbformat.v4.new_code_cell(
        "import ctd_jax; ctd_jax.run(ctd_jax.load_config('thing:smoke', {'regimes': 'D'}))"
    )
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]), cwd=str(tmp_path), timeout=600)
    assert any("DECOMPOSE: step" in output.get("text", "") for output in cell.outputs)
    assert cell.outputs[-1]["data"]["text/plain"].startswith("<Results of 2 seeds: D ACC")
