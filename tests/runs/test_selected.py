"""Which state a config's run keeps, and what it says of one that is untrained."""

import json
import shutil

import pytest

import ctd_jax
from ctd_jax.config import SMOKE_RECIPE
from ctd_jax.reports.cautions import cautions, kept_starts
from ctd_jax.runs.upgrade import upgrade
from helpers import DRINKS, STORED, settings


@pytest.mark.parametrize("name", ["thing", "shape", "mnist", "coco", "qrc", "custom", "raven"])
def test_only_the_published_recipes_select_by_loss(name):
    assert [settings(f"{name}:{own}").training.select_by for own in ("fast", "paper")] == ["accuracy", "combined"]


@pytest.mark.slow
def test_unnormalised_agents_are_kept_trained_and_the_papers_rule_gets_a_warning(tmp_path, caplog):
    changes = {"channel.distance": "l2", "agents.similarity": "dot", "agents.logit_scale": 1.0, "regimes": "C/D"}
    changes = SMOKE_RECIPE | changes | {"decompose.steps": 190, "evaluation.validation_rounds": 100}
    results = ctd_jax.run(ctd_jax.load_config("thing:adam", changes), tmp_path / "default")
    assert min(results["regimes"]["C/D"]["acc"]) > 0.6 and results["untrained"] == {"scratch": []}
    assert "warning" not in caplog.text
    results = ctd_jax.run(ctd_jax.load_config("thing:adam", changes | {"training.select_by": "combined"}), tmp_path)
    assert results["untrained"] == {"scratch": [0, 1]}
    for text in ("C/D kept its random weights of step 0 in seeds 0, 1", "C/D ends near chance in seeds 0, 1"):
        assert text in caplog.text and text in (tmp_path / "report.html").read_text("utf-8")


def test_results_of_the_last_release_get_the_same_cautions():
    results = json.loads((STORED / "results.json").read_text())
    assert cautions(upgrade(results)) == []
    results["selected_step"] = {regime: [0] for regime in results["regimes"]}
    found = [(caution.label, caution.regimes, caution.seeds) for caution in cautions(upgrade(results))]
    assert found == [("untrained", ["D", "CtD-ZS"], [0]), ("untrained", ["CtD"], [0])]


def test_compose_is_untrained_only_in_seeds_where_both_stages_kept_step_0():
    results = json.loads((STORED / "results.json").read_text())
    results |= {"seeds": [0, 1, 2, 3], "regimes": {name: {"acc": [1] * 4} for name in ("D", "CtD")}}
    results["selected_step"] = {"D": [0, 0, 5, 5], "CtD": [5, 0, 0, 5]}
    results["diverged"] = {"D": [], "CtD": []}
    results = upgrade(results)
    assert [(caution.regimes, caution.seeds) for caution in cautions(results)] == [(["D"], [0, 1]), (["CtD"], [1])]
    assert [text.partition(":")[0] for text in kept_starts(results)] == ["COMPOSE kept step 0 in seed 2"]


@pytest.mark.slow
def test_an_unfinished_run_of_the_last_release_goes_on_under_its_own_rule(tmp_path, caplog):
    workdir = shutil.copytree(STORED, tmp_path / "run")
    stored = json.loads((workdir / "config.json").read_text())
    stored["config"]["data"]["source"] = str(table := shutil.copy(DRINKS, tmp_path))
    (workdir / "config.json").write_text(json.dumps(stored))
    (workdir / "results.json").unlink()
    today = upgrade(stored)["config"]
    del today["training"]["select_by"]
    results = ctd_jax.run(today, workdir)
    assert results["config"]["training"]["select_by"] == "combined"
    assert "keeps its own training.select_by=combined" in caplog.text
    assert "trains again from the start" in caplog.text

    (tmp_path / table).write_text(DRINKS.read_text().replace("cocoa", "cacao"))
    with pytest.raises(ctd_jax.UserError, match="the data have changed"):
        ctd_jax.run(today, workdir)


def test_a_new_folder_with_another_rule_is_another_run(smoke_run, tmp_path):
    workdir = shutil.copytree(smoke_run[0], tmp_path / "run")
    (workdir / "config.json").write_text((workdir / "config.json").read_text().replace('"accuracy"', '"combined"'))
    with pytest.raises(ctd_jax.UserError, match="select_by is 'combined' there and 'accuracy' here"):
        ctd_jax.run(smoke_run[1]["config"], workdir)
