import io
import json
import re
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
from rich.console import Console

from ctd_jax.cli import main
from ctd_jax.reports.display import display
from helpers import contents, write_mnist

ROOT = Path(__file__).parents[2]


def refused(capsys, *flags):
    assert main(["run", *map(str, flags)]) == 2
    error = capsys.readouterr().err
    assert error.startswith("error: ") and error.count("\n") == 1
    return error


@pytest.mark.slow
def test_the_script_picks_a_folder_and_ends_with_scores_and_messages(tmp_path):
    command = [sys.executable, ROOT / "experiments/run.py", f"--config={ROOT}/configs/thing.py:smoke"]
    done = subprocess.run([*command, "--config.first_seed", "7"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    (workdir,) = (tmp_path / "runs").iterdir()
    results = json.loads((workdir / "results.json").read_text())
    assert results["seeds"] == [7, 8]
    assert f"Run folder: {workdir}" in done.stdout and "\x1b" not in done.stdout
    assert re.search(r"DECOMPOSE: step 40 of 40, \d:\d\d:\d\d left", done.stdout)
    assert re.search(rf"\(ACC\) +{sum(results['regimes']['D']['acc']) / 2:.3f} ± \d\.\d{{3}}", done.stdout)
    assert "chance 0.05" in done.stdout and not re.search(r"paper \d", done.stdout)
    first = json.loads((workdir / "transcripts/CtD/seed-7.jsonl").read_text().splitlines()[0])
    assert f"{' '.join(first['phrase'])}: w{first['message'][0]} " in done.stdout


def test_a_terminal_gets_a_bar():
    console = Console(file=io.StringIO(), force_terminal=True, width=100, _environ={"TERM": "xterm"})
    with display(console) as progress:
        progress.planned({"decompose": (100, 1)})
        progress.began("decompose")
        progress.advanced(25)
        progress.advanced(25)
    assert re.search(r"DECOMPOSE.*━.* 50%.*left", console.file.getvalue())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--config=thang", "no config 'thang'"),
        ("--config=thing:quick", "choose one of fast, paper, smoke"),
        ("--config.decompose.step=5", "Did you mean decompose.steps?"),
        ("--config.channel=gumbel", "channel is not a config key"),
        ("--config.channel.kind=morse", "channel.kind is 'morse'"),
        ("--config.game.kind=chess", "game.kind is 'chess'"),
        ("--config.agents.encoder=conv4", "needs images"),
        ("--config.agents.layers=3x3", "kernel/stride/channels"),
        ("--config.num_seeds=0", "num_seeds is 0"),
        ("--config.num_seeds=2.5", "whole number"),
        ("--config.decompose.learning_rate=nan", "finite"),
        ("--config.data.strict_holdout=maybe", "True or False"),
        ("--config.regimes=D,ZS", "regimes holds 'ZS'"),
        ("--config.channel.message_length=51", "longer than the codebook of 50"),
        ("--config.channel.num_words=4", "longer than the codebook of 4"),
        ("--config.compose.rounds=999", "raise compose.sender_pool"),
        ("--config.compose.init_from=nowhere", "no DECOMPOSE checkpoint"),
        ("--config.data.source=digits", "takes no data.source"),
        ("--config=mnist --config.data.source=nowhere", "existing folder"),
        ("--seeds=3", "--seeds=3 is not a flag"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refused(capsys, "--config=thing:smoke", *flags.split())
    assert not list(tmp_path.iterdir())


def test_a_config_file_with_a_typo_is_refused(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def get_config():\n    return {'channel': {'knd': 'gumbel'}}\n")
    assert "Did you mean channel.kind?" in refused(capsys, f"--config={tmp_path}/mine.py")


def test_a_truncated_idx_file_is_refused(tmp_path, capsys):
    (write_mnist(tmp_path) / "train-labels-idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\x09\x01")
    assert "train-labels-idx1-ubyte is truncated" in refused(
        capsys, "--config=mnist", f"--config.data.source={tmp_path}"
    )


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--config.channel.num_words=60", "codebook/params/words is (50, 64) there and (60, 64) here"),
        ("--config.data.strict_holdout", "data.strict_holdout is False there and True here"),
        ("--config.num_seeds=3", "holds seeds 0 to 1"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(smoke_run, tmp_path, capsys, flag, cause):
    borrow = f"--config.compose.init_from={smoke_run[0]}"
    assert cause in refused(capsys, "--config=thing:smoke", borrow, flag, f"--workdir={tmp_path / 'new'}")
    assert not (tmp_path / "new").exists()


def test_a_folder_with_a_different_run_is_left_alone(smoke_run, capsys):
    before = contents(smoke_run[0])
    error = refused(capsys, "--config=thing:smoke", "--config.num_seeds=3", f"--workdir={smoke_run[0]}")
    assert "num_seeds is 2 there and 3 here" in error and contents(smoke_run[0]) == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("results.json", "{}", "unknown run"),
        ("config.json", "{}", "not written by ctd-jax"),
        ("config.json", '{"format_version": 99}', "format version 99"),
    ],
)
def test_a_folder_with_other_files_is_left_alone(tmp_path, capsys, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in refused(capsys, "--config=thing:smoke", f"--workdir={tmp_path}")
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_a_folder_in_use_or_a_file_is_refused(tmp_path, capsys):
    with filelock.FileLock(tmp_path / ".lock"):
        assert "Another process" in refused(capsys, "--config=thing:smoke", f"--workdir={tmp_path}")
    (tmp_path / "file").touch()
    assert "Cannot write" in refused(capsys, "--config=thing:smoke", f"--workdir={tmp_path / 'file'}")
