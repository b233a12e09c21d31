"""A folder's own config wins over defaults that have changed, and whatever else contradicts it is refused."""

import json
import shutil

import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import flatten
from ctd_jax.sweeps.grid import expand
from helpers import STORED, contents

EASIER_RULE = {"data.mirror_distractors": False, "data.split_mirrors": False}
LSTM = {"channel.network": "lstm", "channel.hidden": 100, "channel.entropy_bonus": 0.2, "channel.diversity_bonus": 0.0}
FIRST_CUSTOM = {"data.jitter": 0.0, "agents.self_check": 0.0, "agents.logit_scale": 20.0, "channel.beta2": 8.0}
FIRST_CUSTOM |= {"training.weight_decay": 0.0, "decompose.steps": 1000, "decompose.validations": 4}


def begin(out, revision, name, changes):
    """Leaves a sweep of one cell as if an earlier version had begun it, and returns that cell's folder."""
    (cell,) = expand(name, changes, {"first_seed": [0]}, out)
    cell.folder.describe({"revision": revision, "config": cell.config, "data": {}, "stages": []})
    return cell.folder


@pytest.mark.parametrize(
    ("revision", "name", "flags", "then"),
    [
        (6, "mnist", {}, EASIER_RULE),
        (6, "mnist:smoke", {"num_seeds": 1}, EASIER_RULE),
        (6, "raven", {}, {"raven.restarts": 0}),
        (6, "thing", {"game.kind": "diff"}, {"training.select_by": "ranking"}),
        (6, "shape", {"channel.kind": "reinforce"}, LSTM | {"compose.steps": 100, "compose.learning_rate": 5e-4}),
        (5, "shape", {"channel.kind": "quantized"}, {"training.continuous_share": 0.45, "scratch.rate_factor": 2.0}),
        (4, "raven", {}, {"raven.ramp": 2.0, "raven.experts": 4, "decompose.steps": 150}),
        (3, "raven:paper", {}, {"raven.redraw": False, "channel.embedding": 32, "channel.baseline_decay": 0.9}),
        (3, "thing:open", {}, {"agents.self_check": 0.0}),
        (2, "custom", {}, FIRST_CUSTOM),
        (1, "mnist", {}, EASIER_RULE | {"evaluation.reuse": 1, "training.select_by": "combined"}),
    ],
)
def test_the_command_that_began_a_folder_keeps_its_values_and_says_so(tmp_path, caplog, revision, name, flags, then):
    begin(tmp_path, revision, name, flags | then)
    (cell,) = expand(name, flags, {"first_seed": [0]}, tmp_path)
    assert flatten(cell.config) == flatten(ctd_jax.load_config(name, flags).to_dict()) | then
    (line,) = caplog.messages
    assert all(f"{key}={value}" in line for key, value in then.items())


@pytest.mark.parametrize("flags", [{}, {"channel.kind": "gumbel"}], ids=str)
@pytest.mark.parametrize("world", ["thing", "mnist", "shape"])
def test_a_folder_that_began_with_adam_goes_on_with_that_whole_recipe(tmp_path, world, flags):
    then = flatten(ctd_jax.load_config(f"{world}:adam", flags).to_dict())
    begin(tmp_path, 8, f"{world}:adam", flags)
    (cell,) = expand(world, flags, {"first_seed": [0]}, tmp_path)
    assert flatten(cell.config) == then and then["training.optimiser"] == "adam"


@pytest.mark.parametrize(
    ("revision", "began", "asked", "key"),
    [
        (6, ("thing:smoke", {}), ("thing", {}), "num_seeds"),
        (1, ("thing:smoke", {"num_seeds": 5}), ("thing", {}), "evaluation.rounds"),
        (1, ("thing:smoke", {}), ("thing:paper", {}), "agents.centre"),
        (1, ("thing", {}), ("thing:indices", {}), "channel.send_indices"),
        (6, ("raven", {"raven.restarts": 0}), ("raven:ramp", {}), "raven.ramp"),
        (1, ("thing", {}), ("shape", {}), "world"),
        (1, ("thing", {"channel.kind": "gumbel"}), ("thing", {}), "channel.kind"),
        (1, ("thing", {"channel.noise": 0.1}), ("thing", {}), "channel.noise"),
        (1, ("thing", {"data.strict_holdout": True}), ("thing", {}), "data.strict_holdout"),
        (9, ("thing", {"decompose.steps": 50}), ("thing", {}), "decompose.steps"),
        (6, ("mnist", EASIER_RULE), ("mnist", {"decompose.steps": 50}), "decompose.steps"),
        (6, ("mnist", EASIER_RULE), ("mnist", {"data.split_mirrors": True}), "data.split_mirrors"),
    ],
)
def test_a_command_that_asks_for_another_run_is_refused(tmp_path, capsys, revision, began, asked, key):
    folder, (name, changes) = begin(tmp_path, revision, *began), asked
    before, flags = contents(tmp_path), [f"--config.{key}={value}" for key, value in changes.items()]
    assert main(["run", f"--config={name}", f"--workdir={folder.path}", *flags]) == 2
    assert f" {key} is " in (error := capsys.readouterr().err) and "ctd resume" in error and "keeps" not in error
    with pytest.raises(ctd_jax.UserError, match=f" {key} is .*--out"):
        expand(name, changes, {"first_seed": [0]}, tmp_path)
    assert contents(tmp_path) == before


def test_an_edited_config_is_refused_for_the_edited_key_alone(tmp_path):
    folder, config = begin(tmp_path, 6, "mnist", EASIER_RULE), ctd_jax.load_config("mnist")
    config.compose.steps = 7
    with pytest.raises(ctd_jax.UserError, match=r"different run: compose\.steps is 25 there and 7 here\. Give"):
        ctd_jax.run(config, folder.path)


def test_format_1_is_read_with_todays_keys_and_left_as_it_is(tmp_path):
    folder = RunFolder(shutil.copytree(STORED, tmp_path / "run"))
    before = contents(tmp_path)
    assert json.loads((STORED / "config.json").read_text())["config"]["data"]["backbone"] == "microsoft/resnet-50"
    for stored in (folder.description(), folder.results()):
        assert (stored["revision"], stored["config"]["data"]["backbone"]) == (1, "")
        assert [(stage["name"], stage["start"], stage["regimes"]) for stage in stored["stages"]] == [
            ("decompose", None, {"D": "single", "CtD-ZS": "composite"}),
            ("compose", "decompose", {"CtD": "composite"}),
            ("scratch", None, {}),
        ]
    assert folder.results()["untrained"] == {"decompose": []} and contents(tmp_path) == before
