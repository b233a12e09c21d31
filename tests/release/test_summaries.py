"""The commands that only read a run work on the folders of every release."""

import json

import pytest

import ctd_jax
from ctd_jax.cli import main
from helpers import RELEASE

FINISHED = sorted(path.parent for path in RELEASE.parent.glob("release-*/*/results.json"))


@pytest.mark.parametrize("folder", FINISHED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_finished_run_has_a_summary(folder, capsys):
    assert main(["summary", str(folder), "--all"]) == 0
    printed, regimes = capsys.readouterr().out, json.loads((folder / "results.json").read_text())["regimes"]
    assert all(f"{sum(scores['acc']) / len(scores['acc']):.3f}" in printed for scores in regimes.values())


@pytest.mark.slow
def test_runs_of_all_releases_compare_with_their_curves(tmp_path):
    table = ctd_jax.compare(FINISHED, tmp_path, scores=["acc"])
    assert len(table[table.minus == ""]) == len(FINISHED) > 5 and (tmp_path / "curves.pdf").exists()
