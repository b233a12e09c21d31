import json
import runpy
from pathlib import Path

import pytest

from ctd_jax.settings import flatten
from ctd_jax.zoo.ctd.studies.cells import WITH_MUON
from ctd_jax.zoo.ctd.studies.muon_search import search_with_muon
from ctd_jax.zoo.ctd.studies.search import CHANNELS, STARTS, beats, search, seeds_of
from helpers import settings

ROOT = Path(__file__).parents[3]
TRIALS = json.loads((ROOT / "results" / "search.json").read_text())


def scores(acc, exact=0.0, regimes="D"):
    return {regime: {"acc": [acc], "exact": [exact]} for regime in regimes.split(",")}


def recorded(world, channel):
    def trial(recipe, regimes):
        moved = dict(recipe.items() - STARTS[world].items())
        name = {"world": world, "channel": channel, "regimes": regimes, "moved": moved, "flags": {}}
        name["seeds"] = seeds_of(world, channel, regimes)
        (found,) = (own["scores"] for own in TRIALS if name.items() <= own.items())
        return found

    return trial


@pytest.mark.parametrize(
    ("acc", "exact", "wins"),
    [(0.52, 0.0, True), (0.505, 0.54, False), (0.495, 0.56, True), (0.48, 1.0, False), (0.5, 0.5, False)],
)
def test_a_move_must_gain_accuracy_or_tie_and_gain_exact(acc, exact, wins):
    assert beats(scores(acc, exact), scores(0.5, 0.5)) == wins


def test_the_search_keeps_the_moves_that_help_and_tries_none_at_the_ceiling():
    def trial(recipe, regimes):
        return scores(
            0.5 + 0.01 * recipe["decompose.temperature_factor"] ** 2 - recipe["compose.steps"] / 1e4, 0, regimes
        )

    assert search("thing", "gumbel", trial) == STARTS["thing"] | {"decompose.temperature_factor": 4}
    asked = []
    search("mnist", "codebook", lambda recipe, regimes: asked.append(recipe) or scores(1, 1, regimes))
    assert asked and all(recipe == STARTS["mnist"] for recipe in asked)


@pytest.mark.parametrize("channel", CHANNELS)
@pytest.mark.parametrize("world", STARTS)
def test_each_shipped_recipe_is_where_its_recorded_search_ends(world, channel):
    best = search(world, channel, recorded(world, channel))
    recipes = {world: best}
    if world in WITH_MUON:
        recipes = {f"{world}:adam": best, world: search_with_muon(world, channel, best, recorded(world, channel))}
    for name, recipe in recipes.items():
        searched = flatten(
            settings(world + ":adam" * (world in WITH_MUON), {"channel.kind": channel} | recipe).to_dict()
        )
        assert flatten(settings(name, {"channel.kind": channel}).to_dict()) == searched


@pytest.mark.slow
def test_a_trial_is_scored_on_validation_rounds_and_is_not_trained_twice(tmp_path, monkeypatch):
    script = runpy.run_path(str(ROOT / "experiments" / "search.py"))
    flags = {"decompose.steps": 2, "decompose.validations": 1, "evaluation.rounds": 50}
    found = script["Trials"](tmp_path, flags).scores("thing", "codebook", STARTS["thing"], "D")
    (results,) = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*/results.json"))
    assert (results["seeds"], results["config"]["evaluation"]["split"]) == ([100, 101], "validation")
    assert found["D"]["acc"] == results["regimes"]["D"]["acc"]
    monkeypatch.setattr("ctd_jax.run", pytest.fail)
    assert script["Trials"](tmp_path, flags).scores("thing", "codebook", STARTS["thing"], "D") == found
