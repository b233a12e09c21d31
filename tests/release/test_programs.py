"""Programs written against commit 6a42e74 keep working. surface.json lists what that commit had."""

import argparse
import importlib
import json
import runpy

import pytest

import ctd_jax
from ctd_jax.cli import COMMANDS
from ctd_jax.settings import DEFAULTS
from helpers import RELEASE

SURFACE = json.loads((RELEASE / "surface.json").read_text())
# Helpers and constants that no page showed, and that have no counterpart now.
GONE = "LABELS SLURM_JOBS KEPT STAGES borrow SIGNALS initial_state MAX_ATTRIBUTES MAX_CONCEPTS fitted"
GONE += " DEAL balanced FEW_PHRASES RARE DELIMITERS SAMPLE_ROWS"


def test_every_module_imports_with_its_names():
    modules = {importlib.import_module(name): names.split() for name, names in SURFACE["names"].items()}
    missing = [name for module, names in modules.items() for name in names if not hasattr(module, name)]
    assert sorted(missing) == sorted(GONE.split())


def test_an_old_name_is_the_new_object():
    from ctd_jax.channels.open_codebook import OpenCodebook
    from ctd_jax.reports.studies import STUDIES

    from ctd_jax.settings import RAVEN
    from ctd_jax.studies import papers

    assert STUDIES is papers.STUDIES and set(SURFACE["studies"]) <= set(STUDIES)
    assert OpenCodebook is ctd_jax.channels.CHANNELS["codebook"] and RAVEN == "raven"
    with pytest.raises(ImportError):
        from ctd_jax.training.step import Nothing  # noqa: F401


def test_every_key_and_flag_is_still_there():
    changed = {key for key, value in SURFACE["keys"].items() if DEFAULTS[key] != value}
    assert changed == {"training.select_by", "data.backbone"}  # Only COCO read that, and COCO still has it.
    for name, flags in SURFACE["flags"].items():
        COMMANDS[name].add_flags(parser := argparse.ArgumentParser())
        assert [flag for flag in flags if flag not in parser.format_help()] == []


@pytest.mark.parametrize(("name", "made"), [("metrics.md", "messages"), ("runs.md", "message")])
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


def test_a_system_on_runner_and_trainer_trains_hands_over_and_scores(quick_compilation, tmp_path):
    from ctd_jax.folder import RunFolder

    own = runpy.run_path(str(RELEASE / "own_system.py"))
    (results,) = own["NamingRunner"](own["SETTINGS"]).run([RunFolder(tmp_path)], ctd_jax.Progress())
    assert results["regimes"] == {"D": {"acc": [1, 1]}, "CtD": {"acc": [0, 0]}}  # The hand-over negates the receiver.
    assert results["selected_step"] == {"D": [50, 50], "CtD": [0, 0]}
