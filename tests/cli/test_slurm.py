"""Sweeps on a mock of Slurm, in which a job's state is a file and nothing runs unless a test starts it."""

import contextlib
import os
import pickle
import signal
import subprocess
import time

import pytest

import ctd_jax
from ctd_jax.cli import main
from ctd_jax.errors import Interrupted
from ctd_jax.sweeps import grid as sweep
from ctd_jax.sweeps import jobs, slurm
from ctd_jax.sweeps.slurm_options import parse_options
from helpers import outputs

COMMANDS = {
    "sbatch": 'echo >> ids; id=$(wc -l < ids); cp "$1" $id.sh; echo PENDING > $id.state; echo Submitted batch job $id',
    "squeue": 'for file in *.state; do [ -e "$file" ] && echo "${file%.state}|$(cat $file)"; done; test ! -e busy',
    "sacct": "cat accounts",
    "scancel": 'echo CANCELLED > "$1.state"',
    "scontrol": 'echo "$@" >> asked',
    "srun": "exit 1",
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    (folder := tmp_path / "slurm").mkdir()
    for name, script in COMMANDS.items():
        (folder / name).write_text(f"#!/bin/sh\ncd '{folder}'\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "SECONDS_BETWEEN_POLLS", (0, 0))
    return folder


def states(cluster):
    return {path.stem: path.read_text().strip() for path in cluster.glob("*.state")}


def watch(tmp_path, monkeypatch, *events, changes=None, options=None):
    """Sweeps one cell. Each pause between polls brings the next event, and after the last comes a hang-up."""
    coming = iter(events)

    def pause(_):
        if (event := next(coming, None)) is None:
            raise Interrupted(signal.SIGHUP)
        event()

    monkeypatch.setattr(jobs, "time", type("Clock", (), {"sleep": pause}))
    teams = sweep.teams(sweep.expand("thing:smoke", changes or {}, {"first_seed": [0]}, tmp_path / "out"))
    executor = jobs.make_executor(tmp_path / "out" / "logs", options or {})
    with contextlib.suppress(Interrupted):
        return [failure for _, failure in jobs.run_teams(teams, executor, at_once=1)]


def becomes(cluster, state, job=1):
    return [lambda: (cluster / f"{job}.state").write_text(state)] * 3


@pytest.mark.parametrize("state", ["SUSPENDED", "CONFIGURING", "REQUEUE_HOLD", "COMPLETING", "A_FUTURE_STATE"])
def test_a_job_that_may_yet_run_is_waited_for(cluster, tmp_path, monkeypatch, state):
    def succeed():
        (tmp_path / "out/logs/1_0_result.pkl").write_bytes(pickle.dumps(("success", "")))

    assert watch(tmp_path, monkeypatch, *becomes(cluster, state), succeed) == [""]


@pytest.mark.parametrize("state", ["OUT_OF_MEMORY", "CANCELLED", "TIMEOUT"])
def test_a_job_that_ends_with_no_result_is_reported_with_its_state(cluster, tmp_path, monkeypatch, state):
    (failure,) = watch(tmp_path, monkeypatch, *becomes(cluster, state))
    assert f"ended as {state}" in failure and failure.endswith("1_0_log.err.")


def test_the_accounts_tell_of_jobs_that_the_queue_does_not(cluster):
    (cluster / "1.state").write_text("PENDING")
    assert slurm.ended_now(["1", "2"]) == {"2": "GONE"}
    (cluster / "accounts").write_text("JobID|State|NodeList\n2|CANCELLED by 7|a\n3|PREEMPTED|a\n4|SUSPENDED|a\n")
    assert slurm.ended_now(["1", "2", "3", "4"]) == {"2": "CANCELLED", "3": "PREEMPTED"}
    (cluster / "busy").touch()
    assert slurm.ended_now(["1", "2", "3", "4"]) == {"2": "CANCELLED"}


def test_a_job_that_slurm_drops_is_submitted_again(cluster, tmp_path, monkeypatch):
    watch(tmp_path, monkeypatch, *becomes(cluster, "PREEMPTED"))
    assert states(cluster) == {"1": "PREEMPTED", "2": "PENDING"}


def test_jobs_outlive_a_hang_up_are_not_submitted_twice_and_are_cancelled_by_ctrl_c(cluster, tmp_path, monkeypatch):
    def press():
        raise Interrupted(signal.SIGINT)

    for _ in range(2):
        watch(tmp_path, monkeypatch, *becomes(cluster, "RUNNING"))
        assert states(cluster) == {"1": "RUNNING"}
    watch(tmp_path, monkeypatch, *becomes(cluster, "FAILED"), press)
    assert states(cluster) == {"1": "FAILED", "2": "CANCELLED"}


def test_a_real_hang_up_ends_the_command_and_a_tilde_is_the_home_folder(cluster, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(cluster)
    monkeypatch.setattr(jobs, "time", type("Clock", (), {"sleep": lambda _: signal.raise_signal(signal.SIGHUP)}))
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    try:
        assert main(["sweep", "--config=thing:smoke", "--grid", "data.shift=1,2", "--out=~/x", "--slurm"]) == 129
    finally:
        signal.signal(signal.SIGHUP, previous)
    said = capsys.readouterr().err
    assert "These jobs go on" in said and said.count("data.shift has no effect") == 1
    assert (tmp_path / "x" / "results.csv").exists() and not (cluster / "~").exists()


@pytest.mark.slow
def test_a_preempted_job_saves_requeues_and_resumes(cluster, tmp_path, monkeypatch):
    changes = {"regimes": "D", "decompose.steps": 800, "decompose.validations": 40}
    watch(tmp_path, monkeypatch, changes=changes, options=parse_options(["time=02:00:00", "use_srun=false"]))
    (workdir,) = (
        cell.folder.path for cell in sweep.expand("thing:smoke", changes, {"first_seed": [0]}, tmp_path / "out")
    )
    command = ["bash", cluster / "1.sh"]
    environment = os.environ | {"SLURM_JOB_ID": "1"}
    job = subprocess.Popen(command, env=environment)

    def wait_for(ready):
        while not ready():
            assert job.poll() is None
            time.sleep(0.005)

    wait_for(lambda: (workdir / "config.json").exists())
    time.sleep(0.3)
    job.send_signal(signal.SIGTERM)
    wait_for(lambda: list(workdir.glob("snapshots/decompose-*[0-9]")))
    job.send_signal(signal.SIGUSR2)
    assert job.wait() == 255 and (cluster / "asked").read_text() == "requeue 1\n"
    assert not (workdir / "results.json").exists() and not list(tmp_path.glob("out/logs/*result.pkl"))
    subprocess.run(command, env=environment, check=True)
    ctd_jax.run(ctd_jax.load_config("thing:smoke", changes), tmp_path / "unbroken")
    assert outputs(workdir) == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("10:30", 11), ("02:00:00", 120), ("1-12", 2160), ("1-0:30", 1470), ("2-00:00:01", 2881)],
)
def test_slurms_forms_of_time(text, minutes):
    assert parse_options([f"time={text}"]) == {"time": minutes}


@pytest.mark.parametrize(
    ("words", "present", "absent"),
    [
        (["use_srun=false", "account=007"], ["--account=007", "--signal=B:USR2@90"], "\nsrun"),
        (["setup=module load a", "setup=[ -d x ] || y"], ["\nmodule load a\n[ -d x ] || y\n"], "\nm\n"),
        (['setup=["a b", "c"]', "teardown=d e"], ["\na b\nc\n", "\nd e"], "["),
        (["srun_args=--cpu-bind=none -v"], [" --cpu-bind=none -v "], " c p u"),
        (["exclusive", "ntasks-per-node=1"], ["--exclusive\n", "--ntasks-per-node=1\n"], "=True"),
        (["exclusive=false", "gpus_per_node=a100:1"], ["--gpus-per-node=a100:1"], "--exclusive"),
        (["additional_parameters=mail-type=END,FAIL,nice=5"], ["--mail-type=END,FAIL\n", "--nice=5\n"], "--FAIL"),
        (['additional_parameters={"requeue": true, "hold": false}'], ["--requeue\n"], "--hold"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_options_reach_the_batch_script(cluster, tmp_path, monkeypatch, words, present, absent):
    watch(tmp_path, monkeypatch, options=parse_options(words))
    script = (cluster / "1.sh").read_text().replace(str(tmp_path), "")
    assert [part for part in present if part not in script] == [] and absent not in script


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("time=soon", "give minutes, or a time"),
        ("use_srun=maybe", "true or false"),
        ("ntasks_per_node=2", "is one process"),
        ("additional_parameters=ntasks=4", "is one process"),
        ("additional_parameters={a", "NAME=VALUE"),
        ("qos=a qos=b", "twice"),
        ("colour=red", "takes submitit's options"),
    ],
)
def test_an_option_that_cannot_work_is_refused_before_any_job(cluster, tmp_path, capsys, words, cause):
    assert (
        main(["sweep", "--config=thing", "--grid", "first_seed=0", f"--out={tmp_path}", "--slurm", *words.split()]) == 2
    )
    assert cause in capsys.readouterr().err and states(cluster) == {}
