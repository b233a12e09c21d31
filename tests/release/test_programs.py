"""Programs written against commit 6a42e74 keep working. surface.json lists what that commit had."""

import argparse
import json

import pytest

import ctd_jax
from ctd_jax.cli import COMMANDS
from ctd_jax.settings.keys import known_keys
from helpers import RELEASE

SURFACE = json.loads((RELEASE / "surface.json").read_text())


def test_every_key_and_flag_is_still_there():
    changed = {key for key, value in SURFACE["keys"].items() if known_keys()[key] != value}
    assert changed == {"training.select_by", "data.backbone"}  # Only COCO read that, and COCO still has it.
    for name, flags in SURFACE["flags"].items():
        COMMANDS[name].add_flags(parser := argparse.ArgumentParser())
        assert [flag for flag in flags if flag not in parser.format_help()] == []


@pytest.mark.parametrize(
    ("name", "made"), [("metrics.md", "messages"), pytest.param("runs.md", "message", marks=pytest.mark.slow)]
)
def test_its_python_examples_run(name, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(SURFACE["snippets"][name], names := {})
    assert names[made]


@pytest.mark.slow
def test_its_extensions_are_a_config_file_that_learns_and_loads(registries, tmp_path):
    (tmp_path / "mine.py").write_text(SURFACE["snippets"]["extending.md"])
    small = {"num_seeds": 1, "regimes": "D", "decompose.steps": 200, "decompose.validations": 2}
    results = ctd_jax.run(ctd_jax.load_config(tmp_path / "mine.py", small), tmp_path / "run")
    assert results["regimes"]["D"]["acc"][0] > 0.3  # Chance is 1/21.
    agents = ctd_jax.load(tmp_path / "run")[0]
    assert len(agents.receiver.scores(agents.sender.describe([[1] * 12]), [[1] * 12, [0] * 12])) == 2
