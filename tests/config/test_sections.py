import copy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctd_jax
from ctd_jax.config.overrides import to_settings
from ctd_jax.runs.upgrade import upgrade
from helpers import settings


def test_only_its_own_world_has_a_papers_section():
    assert settings("raven", {"raven.values": "30"}).raven.values == 30
    assert to_settings({"world": "raven", "regimes": "ID"}).raven.values == 20
    assert "raven" not in ctd_jax.load_config("thing") and not hasattr(settings("thing"), "raven")


def test_a_stored_config_of_another_world_loses_that_section():
    today = {name: settings(name).to_dict() for name in ("thing", "raven")}
    for config in today.values():
        stored = {"config": {"raven": {"values": 20}} | copy.deepcopy(config), "revision": 7, "stages": []}
        assert upgrade(stored)["config"] == config


def test_loading_a_config_imports_no_jax():
    script = (
        "import sys, ctd_jax; [ctd_jax.load_config(name) for name in ('thing', 'raven')]; exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


WITHOUT_PAPERS = """
import importlib, pkgutil
import ctd_jax
from ctd_jax import *
from ctd_jax.config.unread import unread_keys
from ctd_jax.zoo.studies import find_studies

for module in pkgutil.walk_packages(ctd_jax.__path__, "ctd_jax."):
    if "._" not in module.name:
        importlib.import_module(module.name)
assert unread_keys(Settings()) and not [name for name in find_studies() if "raven" in name]
"""


@pytest.mark.slow
def test_a_papers_folder_can_be_deleted(tmp_path):
    root, left_out = Path(ctd_jax.__file__).parents[1], shutil.ignore_patterns("rule_raven", "raven.py", "li_bowling")
    for name in ("ctd_jax", "configs"):
        shutil.copytree(root / name, tmp_path / name, ignore=left_out)
    subprocess.run([sys.executable, "-c", WITHOUT_PAPERS], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "changes",
    [
        {"game.kind": "recon"},
        {"channel.kind": "continuous"},
        {"agents.encoder": "conv4"},
        {"game.kind": "diff", "channel.kind": "gumbel"},
        {"decompose.oracle": False, "channel.message_length": 2},
    ],
    ids=str,
)
def test_another_game_or_no_oracle_brings_the_recipe_with_adam_and_a_key_that_is_set_still_wins(changes):
    changes = changes | {"decompose.steps": 50}
    brought = ctd_jax.load_config("mnist", changes)
    assert brought.to_dict() == ctd_jax.load_config("mnist:adam", changes).to_dict()
    assert (brought.training.optimiser, brought.decompose.steps) == ("adam", 50)
    assert ctd_jax.load_config("mnist", {"game.kind": "mref"}).training.optimiser == "muon"
