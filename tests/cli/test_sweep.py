import csv
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from ctd_jax.cli import main
from ctd_jax.sweeps import grid as sweep
from ctd_jax.sweeps import jobs
from ctd_jax.sweeps.tidy import write_tidy
from helpers import contents


@pytest.mark.slow
def test_a_sweep_survives_a_failed_cell_gathers_a_table_and_skips_what_is_finished(smoke_run, tmp_path, capsys):
    grid = ["--grid", "decompose.learning_rate=7e-2,1e-3", "--grid", "channel.kind", "morse", "codebook"]
    command = ["sweep", "--config=thing:smoke", "--config.regimes=D", *grid, f"--out={tmp_path}"]
    assert main(command) == 1
    assert "4 cells: 4 to run, in 2 jobs" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [(row["decompose.learning_rate"], row["status"], row["seed"]) for row in rows] == [
        (rate, *rest) for rate in ("0.07", "0.001") for rest in (("failed", ""), ("finished", "0"), ("finished", "1"))
    ]
    assert "channel.kind is 'morse'" in rows[0]["error"]
    assert [float(row["ami"]) for row in rows[1:3]] == smoke_run[1]["regimes"]["D"]["ami"]

    before = contents(tmp_path / "runs")
    assert main([word for word in command if word != "morse"]) == 0
    assert "2 cells: 0 to run" in capsys.readouterr().out and contents(tmp_path / "runs") == before
    assert main([*command, "--config.num_seeds=3"]) == 2
    assert "num_seeds is 2 there and 3 here" in capsys.readouterr().err


@pytest.mark.slow
def test_a_job_that_dies_is_reported_with_its_log(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "abacus")
    teams = sweep.teams(sweep.expand("thing:smoke", {}, {"first_seed": [0]}, tmp_path))
    ((team, failure),) = jobs.run_teams(teams, jobs.make_executor(tmp_path / "logs", None), at_once=1)
    assert team == teams[0] and "abacus" in Path(failure.split("see ")[1].rstrip(".")).read_text()


@pytest.mark.parametrize("visible", [None, "1,3"])
def test_a_local_job_sees_the_gpus_that_the_sweep_sees(tmp_path, monkeypatch, visible):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    telling = tmp_path / "telling.py"
    telling.write_text("import os\nraise OSError(os.environ.get('CUDA_VISIBLE_DEVICES'))")
    (cell,) = sweep.expand("thing:smoke", {}, {"first_seed": [0]}, tmp_path)
    executor = jobs.make_executor(tmp_path / "logs", None)
    ((_, failure),) = jobs.run_teams([[cell._replace(origin=str(telling))]], executor, at_once=1)
    assert failure.endswith(f"OSError: {visible}")


def test_cells_are_named_by_their_values_however_they_are_written(tmp_path):
    grid = {"channel.beta2": ["1", "1.0", 2], "data.source": ["a/b", "a_b", "=1+1"]}
    cells = sweep.expand("mnist", {}, grid, tmp_path)
    again = sweep.expand("mnist", {}, dict(reversed(grid.items())), tmp_path)
    assert len(cells) == 6 and {cell.folder.path for cell in cells} == {cell.folder.path for cell in again}
    assert {cell.folder.path.parent for cell in cells} == {tmp_path / "runs"}
    assert [len(team) for team in sweep.teams(cells)] == [2, 2, 2]
    write_tidy(tmp_path / "table.csv", cells, {})
    assert ",'=1+1,unfinished" in (tmp_path / "table.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--grid channel.beta=1,2", "Did you mean channel.beta"),
        ("--grid channel.beta2=1,lots", "must be a number"),
        ("--grid channel.beta2", "with all its values"),
        ("--grid channel.beta2=1 --grid channel.beta2=2", "once"),
        ("--grid channel.beta2=1 --config.channel.beta2=2", "both fixed and swept"),
        ("--grid channel.beta2=1 --jobs=0", "at least 1"),
        ("--grid channel.beta2=1 --slurm gpu", "OPTION=VALUE"),
        ("--grid channel.beta2=1 --slurm", "sbatch is not on the PATH"),
        (f"--grid first_seed={json.dumps(list(range(10_001)), separators=',:')[1:-1]}", "10,001 cells"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_exits_2_before_any_job(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["sweep", "--config=thing:smoke", f"--out={tmp_path / 'out'}", *flags.split()]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_windows_is_refused_before_any_job(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jobs, "os", SimpleNamespace(name="nt"))
    assert main(["sweep", "--config=thing:smoke", "--grid", "first_seed=0,1", f"--out={tmp_path / 'out'}"]) == 2
    assert "Linux or macOS" in capsys.readouterr().err and not (tmp_path / "out").exists()
