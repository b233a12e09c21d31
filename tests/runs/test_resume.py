import errno
import shutil
import signal
import subprocess
import time

import orbax.checkpoint as ocp
import pytest

import ctd_jax
import tiny
from ctd_jax.runs import checkpoints
from ctd_jax.runs.folder import RunFolder
from helpers import RUN, Steps, contents, outputs, stored

LONG = {"decompose.steps": 400, "decompose.validations": 20, "regimes": "D,CtD"}


def run(workdir, progress=None, **more):
    return ctd_jax.run(ctd_jax.load_config("thing:smoke", LONG | more), workdir, progress)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    run(workdir)
    return workdir


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A run with snapshots of steps 40 and 60."""
    workdir = tmp_path_factory.mktemp("stopped")
    with pytest.raises(KeyboardInterrupt):
        run(workdir, Steps(limit=60), **{"training.save_seconds": 0})
    assert RunFolder(workdir).snapshot_steps("decompose") == [40, 60]
    return workdir


@pytest.mark.slow
def test_real_processes_that_are_stopped_and_killed_end_as_an_unbroken_run(unbroken, tmp_path):
    folder = RunFolder(tmp_path)
    command = [*RUN, "--config=thing:smoke", f"--workdir={tmp_path}", *(f"--config.{k}={v}" for k, v in LONG.items())]

    def signalled(number, ready):
        process = subprocess.Popen([*command, "--config.training.save_seconds=0"], stderr=subprocess.PIPE, text=True)
        while not ready():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        if number == signal.SIGTERM:
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(ctd_jax.UserError, match="Another process"):
                run(tmp_path)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        return process.communicate()[1], process.returncode

    def newest():
        return max(folder.snapshot_steps("decompose"), default=0)

    message, status = signalled(signal.SIGTERM, lambda: newest() >= 20)
    assert status == 143 and message.startswith("Stopped.") and message.count("\n") == 1
    reached = newest()
    mid_save = signalled(signal.SIGKILL, lambda: newest() > reached and list(tmp_path.glob("snapshots/*tmp*/*")))
    assert mid_save[1] == -signal.SIGKILL
    last = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "DECOMPOSE: resuming at step" in last.stdout and last.stderr == ""
    assert outputs(tmp_path) == outputs(unbroken) and not (tmp_path / "snapshots").exists()


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_damaged_newest_snapshot_gives_way_to_the_last_good_one(unbroken, stopped, tmp_path, caplog, at_once):
    workdir, steps = shutil.copytree(stopped, tmp_path / "moved"), Steps()
    largest = max(contents(workdir / "snapshots/decompose-60").items(), key=lambda item: len(item[1]))[0]
    largest.write_bytes(largest.read_bytes()[:1000])
    run(workdir, steps, **{"training.seeds_at_once": at_once})
    assert "decompose-60 is damaged" in caplog.text
    assert steps.count == 410 - 40 and outputs(workdir) == outputs(unbroken)


@pytest.mark.slow
def test_a_changed_number_is_noticed(unbroken, tmp_path):
    arrays = ocp.PyTreeCheckpointer().restore(unbroken / "checkpoints/decompose")
    arrays["owners"]["codebook"]["params"]["words"][0, 0, 0] += 1e-3
    ocp.PyTreeCheckpointer().save(tmp_path / "changed", arrays)
    with pytest.raises(ctd_jax.UserError, match="not the ones that were saved"):
        checkpoints.restore(tmp_path / "changed")


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_nothing(unbroken, stopped, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    workdir, steps = shutil.copytree(stopped, tmp_path / "copy"), Steps()
    with monkeypatch.context() as patch, pytest.raises(ctd_jax.UserError, match="No space left on device"):
        patch.setattr(ocp.PyTreeCheckpointHandler, "finalize", full)
        run(workdir, **{"training.save_seconds": 0})
    run(workdir, steps)
    assert steps.count == 410 - 60 and outputs(workdir) == outputs(unbroken)


@pytest.mark.slow
def test_a_snapshot_between_two_of_todays_bursts_goes_on_to_the_last_step(registries, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ctd_jax.training.plan.BURST_BYTES", 0)
        tiny.run(tmp_path, tiny.stage(), progress=Steps(limit=3))
    steps = Steps(limit=13)
    tiny.run(tmp_path, tiny.stage(), progress=steps)
    assert steps.count == 7 and stored(tmp_path, "first").sender.stats["steps"].tolist() == [[10], [10]]
