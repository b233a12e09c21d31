import re

import pytest

from ctd_jax.cli import main
from ctd_jax.reports.verdict import verdict
from helpers import DRINKS


def blocks(text):
    """Returns each regime's lines of scores."""
    return dict(re.findall(r"^(\S+): .*\n((?:  .*\n)+)", text, re.MULTILINE))


def test_the_summary_has_few_scores_with_chance_and_the_rest_on_request(smoke_run, capsys):
    folder, results = smoke_run
    assert main(["summary", str(folder)]) == 0
    short = blocks(capsys.readouterr().out)
    assert list(short) == list(results["regimes"])
    for lines in short.values():
        assert re.findall(r"\((\w+)\)", lines) == ["ACC", "CBM", "exact"] and lines.count("chance") == 3
    acc = sum(results["regimes"]["CtD"]["acc"]) / 2
    assert re.match(rf"  rounds won \(ACC\) +{acc:.3f} ± \S+ +chance 0.05\n", short["CtD"])
    assert main(["summary", str(folder), "--all"]) == 0
    assert "context independence" in blocks(capsys.readouterr().out)["CtD"]


@pytest.mark.slow
def test_a_run_gives_each_warning_once(tmp_path, capsys):
    assert main(["run", "--config=custom:smoke", f"--config.data.source={DRINKS}", f"--workdir={tmp_path}"]) == 0
    warnings = re.findall("warning: .*", "".join(capsys.readouterr()))
    assert warnings and len(warnings) == len(set(warnings))


def test_the_verdict_gives_accuracy_and_language_and_counts_the_seeds_that_failed(smoke_run):
    results = smoke_run[1]
    scores = results["regimes"]["CtD"] | {"acc": [0.9, None], "exact": [0.5, None], "cbm": [1.0, None]}
    results = results | {"regimes": {"CtD": scores}, "diverged": {"CtD": [1]}}
    text = verdict(results, "CtD", {"acc": 0.05})
    assert re.findall(r"[\d.]+%", text) == ["90.0%", "5.0%", "50.0%"]
    assert text.endswith("Training failed in 1 of 2 seeds.")
