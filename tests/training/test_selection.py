import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import ctd_jax
from ctd_jax.reports.cautions import cautions, kept_starts
from ctd_jax.runs.upgrade import upgrade
from ctd_jax.training.loop import Fit, Plan
from ctd_jax.training.played import Played
from ctd_jax.training.state import Owner, Owners, State
from helpers import DRINKS, STORED, settings

ROUNDS = 1000


def selected_step(select_by, history, shifts=None):
    """Fits a stand-in whose validations give these accuracies, task losses and codebook losses in turn.

    With `shifts`, which are added to each validation's scores, its game labels each candidate.
    """
    validations, offsets = iter(history), iter(shifts or [0] * len(history))

    def validate(_):
        accuracy, *losses = next(validations)
        scores = np.column_stack([np.arange(ROUNDS) < accuracy * ROUNDS, np.full(ROUNDS, 0.5)]) + next(offsets)
        return Played(None, None, scores[None], *(np.full((1, ROUNDS), loss) for loss in losses))

    trainer = SimpleNamespace(
        seeds=[0],
        step_bytes=1,
        settings=settings("thing", {"training.select_by": select_by}),
        placement=SimpleNamespace(scatter=lambda tree: tree, gather=lambda tree: tree),
        initial_state=lambda *_: State(Owners(*[Owner({}, {})] * 3), np.zeros(1), None),
        train=lambda _, state, *__: (state, {}),
        validate=validate,
        learner=SimpleNamespace(game=SimpleNamespace(labels_candidates=bool(shifts))),
        population_of=lambda _: ctd_jax.PopulationSettings(),
    )
    steps = len(history) - 1
    fit = Fit.start(Plan(ctd_jax.Stage("any", "any", steps, validations=steps), trainer, None), {})
    while not fit.done:
        fit.advance()
    return fit.best.step.item()


@pytest.mark.parametrize(
    ("history", "by_accuracy", "by_loss"),
    [
        ([(0.2, 3.0, 0.2), (0.83, 3.5, 0.0), (0.83, 4.0, 0.0)], 1, 0),  # A few confident errors.
        ([(0.04, 3.0, 0.1), (0.9, 0.3, 75), (0.992, 0.02, 14.1), (0.99, 0.03, 13.9)], 3, 0),  # A large codebook loss.
        ([(0.9, 0.3, 1), (0.99, 0.1, 5), (0.7, 0.2, 0.1)], 1, 2),  # A collapse with a low loss.
        ([(0.95, 0.2, 0.1), (0.955, 0.3, 0.1)], 0, 0),  # A gain within the noise.
    ],
)
def test_accuracy_decides_and_the_loss_settles_near_ties(history, by_accuracy, by_loss):
    assert [selected_step(rule, history) for rule in ("accuracy", "combined")] == [by_accuracy, by_loss]
    assert selected_step("last", history) == len(history) - 1


def test_a_game_that_labels_its_candidates_selects_on_the_binary_accuracy_that_it_reports():
    history, shifts = [(1.0, 0.9, 0.1), (0.8, 1.0, 0.1)], [0, -0.75]  # At first every candidate is called a target.
    assert [selected_step(rule, history, shifts) for rule in ("accuracy", "ranking")] == [1, 0]


@pytest.mark.parametrize("name", ["thing", "shape", "mnist", "coco", "qrc", "custom", "raven"])
def test_only_the_published_recipes_select_by_loss(name):
    assert [settings(f"{name}:{own}").training.select_by for own in ("fast", "paper")] == ["accuracy", "combined"]


@pytest.mark.slow
def test_unnormalised_agents_are_kept_trained_and_the_papers_rule_gets_a_warning(tmp_path, caplog):
    changes = {"channel.distance": "l2", "agents.similarity": "dot", "agents.logit_scale": 1.0, "regimes": "C/D"}
    changes |= {"decompose.steps": 190, "evaluation.validation_rounds": 100}
    results = ctd_jax.run(ctd_jax.load_config("thing:smoke", changes), tmp_path / "default")
    assert min(results["regimes"]["C/D"]["acc"]) > 0.6 and results["untrained"] == {"scratch": []}
    assert "warning" not in caplog.text
    results = ctd_jax.run(ctd_jax.load_config("thing:smoke", changes | {"training.select_by": "combined"}), tmp_path)
    assert results["untrained"] == {"scratch": [0, 1]}
    for text in ("C/D kept its random weights of step 0 in seeds 0, 1", "C/D ends near chance in seeds 0, 1"):
        assert text in caplog.text and text in (tmp_path / "report.html").read_text("utf-8")


def test_only_a_stage_that_began_cold_is_untrained_at_step_0(smoke_run, tmp_path):
    for load, expected in (("all", {"decompose": []}), ("codebook", {"decompose": [], "compose": [0, 1]})):
        changes = {"compose.init_from": smoke_run[0], "compose.steps": 0, "compose.load": load, "regimes": "CtD"}
        assert ctd_jax.run(ctd_jax.load_config("thing:smoke", changes), tmp_path / load)["untrained"] == expected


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
