import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from ctd_jax.cli import COMMANDS

ROOT = Path(__file__).parents[1]
TINY = "--config.regimes=D --config.agents.layers=4/4/8"
# Each command's arguments, and a file that it writes or a text that it prints. Later ones use the folder of `run`.
CASES = {
    "run": (f"--config=mnist:smoke {TINY} --workdir=run", "Convolution: patches (the kernels were not compiled"),
    "resume": ("run", "test rounds"),
    "inspect": ("drinks.csv", "coffee"),
    "sweep": (f"--config=mnist:smoke {TINY} --grid data.seed=0 --out=sweep", Path("sweep/results.csv")),
    "reproduce": ("table2 --no-train --out=paper", "0 of 11 cells are finished"),
    "summary": ("run --all", "context independence"),
    "compare": ("run --out=figures", Path("figures/scores.pdf")),
    "report": ("run", Path("run/report.html")),
    "score": ("run/transcripts/D/seed-0.jsonl", "Lexicon"),
    "export": ("run --out=corpus", Path("corpus/system.json")),
    "describe": ("run blank.png --each", "blank.png"),
    "find": ("run blank.png 3", "blank.png"),
    "choose": ("run blank.png --message=0", "blank.png"),
    "name": ("run 0", "0"),
}
# One process runs them all, so that JAX starts only once.
RUN_EACH = """
import contextlib, os, sys
from ctd_jax import cli

assert cli.__file__.startswith(os.environ["PYTHONPATH"])
for words in map(str.split, sys.argv[1:]):
    with open(f"{words[0]}.txt", "w") as printed, contextlib.redirect_stdout(printed):
        assert cli.main(words) == 0, words
"""


def test_every_command_has_a_case_for_the_wheel():
    assert CASES.keys() == COMMANDS.keys()


def install(tmp_path):
    """Builds the wheel from a copy of the checkout, with no compiler, and returns the folder that it is in."""
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "*.so", "__pycache__", "build", "results", "tests")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=lambda at, names: ignored(at, names) | ({"runs"} if Path(at) == ROOT else set())
    )
    expected = {path.relative_to(source) for path in (source / "ctd_jax").rglob("*")}
    expected |= {"ctd_jax" / path.relative_to(source) for path in (source / "configs").rglob("*")}
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source]
    subprocess.run(command, env=os.environ | {"CC": "false", "CXX": "false"}, check=True)
    shutil.rmtree(source)
    assert expected - {path.relative_to(site) for path in (site / "ctd_jax").rglob("*")} == set()
    return site


@pytest.mark.slow
def test_every_command_runs_from_a_wheel_outside_the_checkout(tmp_path):
    site = install(tmp_path)
    shutil.copy(ROOT / "examples" / "drinks.csv", tmp_path)
    Image.new("L", (56, 28)).save(tmp_path / "blank.png")
    environment = os.environ | {"PYTHONPATH": str(site), "JAX_PLATFORMS": "cpu"}
    subprocess.run([site / "bin" / "ctd", "--version"], cwd=tmp_path, env=environment, check=True)
    commands = [f"{name} {arguments}" for name, (arguments, _) in CASES.items()]
    subprocess.run([sys.executable, "-c", RUN_EACH, *commands], cwd=tmp_path, env=environment, check=True)
    for name, (_, expected) in CASES.items():
        if isinstance(expected, Path):
            assert (tmp_path / expected).stat().st_size, name
        else:
            assert expected in " ".join((tmp_path / f"{name}.txt").read_text().split()), name
    assert json.loads((tmp_path / "run" / "results.json").read_text())["seeds"] == [0, 1]
