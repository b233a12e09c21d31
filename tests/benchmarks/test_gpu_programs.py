"""The main configs compile for an H100, into programs that keep it busy. No GPU is needed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / "build" / "cuda").exists(), reason="needs `make cuda-compiler`"),
]


def compiled(tmp_path, *arguments):
    script = ROOT / "benchmarks" / "gpu_programs.py"
    subprocess.run([sys.executable, script, *arguments, f"--json={tmp_path / 'out.json'}"], check=True)
    programs = json.loads((tmp_path / "out.json").read_text())["programs"]
    for name, figures in programs.items():
        assert figures["burst"] >= 50 and figures["kernels"] > 0, name
        assert (figures["loops_of_unknown_length"], figures["branches"]) == (0, 0), name
        assert not any(call.startswith("ctd_") for call in figures["library_calls"]), name
    return programs


def test_ctds_programs_keep_cudnns_gradients_and_about_the_estimated_memory(tmp_path):
    programs = compiled(tmp_path, "thing", "mnist", "mnist:paper", "--config.regimes=D")
    calls = programs["mnist:paper decompose"]["library_calls"]
    for gradient in ("Filter", "Input"):  # For seeds, agents and layers. XLA leaves out the last layer's tiny maps.
        assert calls[f"__cudnn$convBackward{gradient}"] >= 5 * 2 * 3
    for name, figures in programs.items():
        needed = max(figures["training_megabytes"], figures["validation_megabytes"])
        assert 0.8 * needed < figures["estimated_megabytes"] < 2 * needed, name


def test_rule_ravens_passes_sort_no_problems(tmp_path):
    small = "--config.decompose.steps=0", "--config.raven.experts=1", "--config.channel.message_length=4"
    assert compiled(tmp_path, "raven:paper", *small)["raven:paper compose"]["largest_sort"] < 100
