import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.reports.latex import tabular

AWKWARD = ["[a_1] & 50% of $x$ #2", r"*\input{x} ~^ <b> | -- `é` 猫 =1", '=SUM("ð")']
ACC = [[0.61, 0.58], [0.52, 0.45], [0.9, None]]


@pytest.fixture
def runs(smoke_run, tmp_path):
    """Three copies of a run, with known scores in CtD. The last one's second seed diverged."""
    folders = [shutil.copytree(smoke_run[0], tmp_path / name) for name in "abc"]
    for folder, acc in zip(folders, ACC, strict=True):
        results = json.loads((folder / "results.json").read_text())
        results["regimes"]["CtD"]["acc"], results["diverged"]["CtD"] = acc, [1] * (None in acc)
        (folder / "results.json").write_text(json.dumps(results))
    return folders


def test_the_interval_of_a_difference_is_welchs_and_covers_with_five_seeds():
    draws = np.random.default_rng(0).normal(size=(2000, 2, 5)) * [[1], [3]]
    first, second = draws[0]
    assert ctd_jax.metrics.compare(first, second)[1:] == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    )
    paired = ctd_jax.metrics.compare(first, second, paired=True, confidence=0.9)
    assert paired[1:] == pytest.approx(stats.ttest_rel(first, second).confidence_interval(0.9))
    covered = [low < 0 < high for _, low, high in (ctd_jax.metrics.compare(*pair) for pair in draws)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.015)


def test_runs_get_their_means_and_every_difference(runs, caplog):
    table = ctd_jax.compare(runs, scores=["acc", "cbm"]).set_index(["score", "condition", "minus"])
    assert list(table.index.unique("score")) == ["acc", "cbm", "exact"]
    reach = stats.t.ppf(0.975, 1) * 0.015
    assert table.loc["acc", "a", ""].tolist() == pytest.approx([2, 0.595, 0.595 - reach, 0.595 + reach])
    welch = stats.ttest_ind(ACC[1], ACC[0], equal_var=False).confidence_interval()
    assert table.loc["acc", "b", "a"].tolist() == pytest.approx([2, -0.11, *welch])
    assert table.loc["acc", "c", "b"].tolist() == pytest.approx([1, 0.415, np.nan, np.nan], nan_ok=True)
    assert "c: 1 of 2 seeds diverged" in caplog.text


def test_the_regimes_of_one_run_are_paired(runs, smoke_run):
    table = ctd_jax.compare(runs[0], scores="acc", regimes="D,CtD")
    paired = stats.ttest_rel(ACC[0], smoke_run[1]["regimes"]["D"]["acc"]).confidence_interval()
    assert table[["condition", "minus"]].to_numpy().tolist() == [["D", ""], ["CtD", ""], ["CtD", "D"]]
    assert table.iloc[-1][["low", "high"]].tolist() == pytest.approx(paired)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--scores=topsm"], "Did you mean topsim"),
        (["--regimes=CtD,ID"], "No run has the regime ID"),
        (["--name=x"], "one for each"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(runs, tmp_path, capsys, flags, cause):
    assert main(["compare", *map(str, runs), f"--out={tmp_path / 'out'}", *flags]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_row_cannot_end_or_open_anything():
    assert tabular(["a"], [["[1] & \\\\\n% b"]]).splitlines()[5] == r"{[}1] \& \textbackslash{}\textbackslash{} \% b \\"


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_table_and_the_figures_compile_with_awkward_names(runs, tmp_path):
    out = tmp_path / "out"
    assert main(["compare", *map(str, runs), f"--out={out}", *(f"--name={name}" for name in AWKWARD)]) == 0
    assert {path.name for path in out.glob("*.p*")} == {
        f"{name}.{suffix}" for name in ("scores", "differences", "curves") for suffix in ("pdf", "png")
    }
    seeds = pd.read_csv(out / "seeds.csv")
    assert seeds.acc.tolist()[:4] == ACC[0] + ACC[1] and seeds.condition.iloc[-1] == "'" + AWKWARD[2]
    packages = r"\usepackage{booktabs,graphicx}\usepackage[paperwidth=50cm]{geometry}"
    body = r"\input{table}\par\includegraphics{scores}\par\includegraphics{curves}"
    (out / "paper.tex").write_text(rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], cwd=out, check=True)
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], cwd=out, capture_output=True, text=True).stdout
    assert all(
        part in text for part in ("& 50% of $x$ #2", r"*\input{x}", "<b> | --", "U+732B", "0.595 [0.404, 0.786]")
    )
