"""A sweep's jobs: submitting them through submitit, here or to Slurm, and seeing them to their end. Imports no JAX."""

import collections
import dataclasses
import logging
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import submitit

import ctd_jax
from ctd_jax import signals
from ctd_jax.config.loading import load_config
from ctd_jax.errors import Interrupted, UserError
from ctd_jax.files import writable
from ctd_jax.progress import logging_to_stderr
from ctd_jax.runs.folder import RunFolder
from ctd_jax.sweeps import slurm
from ctd_jax.training.memory import SIBLINGS

LOCAL_MINUTES = 10**7  # submitit wants a time limit, and its default is minutes.
LOCAL_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": None, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
RESTARTS = 20  # Of one job at its time limit, and of one cell whose jobs Slurm drops.
log = logging.getLogger(__name__)


class GridCell(NamedTuple):
    """One point of the grid: its values of the swept keys, its whole config and its run folder.

    `origin` is the config's name or file, if it has one. A job loads it again, for the parts that it registers.
    """

    origin: str
    values: dict[str, Any]
    config: dict[str, Any]
    folder: RunFolder


Team = list[GridCell]  # Cells that share a job.


@dataclasses.dataclass
class Job(submitit.helpers.Checkpointable):
    """Runs a team, and returns a user's mistake as text. When Slurm pre-empts it, it is queued again and resumes."""

    origin: str
    configs: list[dict[str, Any]]
    workdirs: list[Path]
    environment: dict[str, str | None]  # None unsets a variable.

    def __call__(self) -> str:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        try:
            with logging_to_stderr():
                if self.origin:
                    load_config(self.origin)
                ctd_jax.run_together(self.configs, self.workdirs)
        except UserError as error:
            return str(error)
        return ""


def make_executor(logs: Path, options: Mapping[str, Any] | None) -> submitit.Executor:
    """Returns what submits jobs.

    Args:
        logs: the folder for the jobs' logs.
        options: sbatch's under submitit's names, as `partition` or `time`; None runs on this machine.
    """
    if os.name != "posix":
        raise UserError("A sweep's jobs need Linux or macOS. On Windows use WSL, or ctd_jax.sweep without `jobs`.")
    if options is None:
        with writable(logs):
            local = submitit.LocalExecutor(logs)
        local.update_parameters(timeout_min=LOCAL_MINUTES)
        return local
    if missing := [command for command in ("sbatch", "srun") if not shutil.which(command)]:
        raise UserError(f"Slurm's {missing[0]} is not on the PATH; run this on a login node, or leave --slurm out.")
    python = shlex.quote(sys.executable)
    if options.get("use_srun") is False and "teardown" not in options:
        # Python takes the batch shell's place, and Slurm is told to warn that of its time limit.
        warning = {"signal": f"B:{submitit.JobEnvironment.USR_SIG}@{options.get('signal_delay_s', 90)}"}
        options = {**options, "additional_parameters": {**options.get("additional_parameters", {}), **warning}}
        python = f"exec {python}"
    executor = submitit.SlurmExecutor(logs, max_num_timeout=RESTARTS, python=python)
    cores = {} if "cpus_per_gpu" in options else {"cpus_per_task": 2}
    try:
        executor.update_parameters(**{"job_name": "ctd", "time": 60, **cores, **options})
    except ValueError as error:
        raise UserError(f"--slurm takes submitit's options. {' '.join(str(error).split())}") from error
    return executor


def run_teams(
    waiting: list[Team], executor: submitit.Executor, at_once: int
) -> Generator[tuple[Team, str], None, None]:
    """Yields each team as its job ends, with the cause if it failed.

    Leaving early cancels the jobs that remain. But Slurm's outlive a hang-up, and a later call waits for them.

    Args:
        waiting: the teams, each of which is one job.
        executor: what `make_executor` returned.
        at_once: the most jobs at a time.
    """
    pool = (_SlurmJobPool if isinstance(executor, submitit.SlurmExecutor) else JobPool)(waiting, executor, at_once)
    try:
        while pool.queue or pool.running:
            while pool.queue and len(pool.running) < at_once:
                with signals.holding():  # Or a job could be submitted and not be known.
                    pool.submit(pool.queue.popleft())
            time.sleep(0.2)
            yield from pool.collect()
    except BaseException as stop:
        pool.leave(hung_up=isinstance(stop, Interrupted) and stop.signal == signal.SIGHUP)
        raise


class JobPool:
    """The jobs of one sweep, on this machine."""

    def __init__(self, waiting: list[Team], executor: submitit.Executor, at_once: int) -> None:
        self.queue = collections.deque(waiting)
        self.running: dict[str, Team] = {}
        self._jobs: dict[str, submitit.Job] = {}  # Those of `running` that this process submitted.
        self._executor = executor
        # submitit hides the GPUs from a local job. It gets them back, and takes only the memory that it needs.
        self._environment = {name: os.environ.get(name, default) for name, default in LOCAL_ENVIRONMENT.items()}
        self._environment[SIBLINGS] = str(min(at_once, len(waiting)))

    def submit(self, team: Team) -> str:
        configs, workdirs = [cell.config for cell in team], [cell.folder.path for cell in team]
        try:
            job = self._executor.submit(Job(team[0].origin, configs, workdirs, self._environment))
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            raise UserError(f"The job was refused: {' '.join(str(error).split())}") from error
        self._jobs[job.job_id], self.running[job.job_id] = job, team
        return job.job_id

    def collect(self) -> Iterator[tuple[Team, str]]:
        for name in [name for name, job in self._jobs.items() if job.done()]:
            yield self.running.pop(name), self._failure(self._jobs.pop(name), "crashed or was killed")

    def leave(self, hung_up: bool) -> None:
        for job in self._jobs.values():
            job.cancel(check=False)

    def _failure(self, job: submitit.Job, fate: str) -> str:
        """Also repeats the job's warnings."""
        path = job.paths.stderr if job.paths.stderr.exists() or not job.paths.stdout.exists() else job.paths.stdout
        for line in path.read_text("utf-8", "replace").splitlines() if path.exists() else ():
            if line.startswith("warning: "):
                log.warning("%s", line)
        if job.paths.result_pickle.exists():
            try:
                return job.result()
            except submitit.core.utils.UncompletedJobError:
                fate = "crashed"
        return f"The job {fate}; see {path}."


class _SlurmJobPool(JobPool):
    """Also takes over the jobs that an earlier sweep into the same folder left in the queue."""

    def __init__(self, waiting: list[Team], executor: submitit.Executor, at_once: int) -> None:
        super().__init__([], executor, at_once)
        self._environment, self._slurm, self._ledger = {}, slurm.Queue(), slurm.Ledger(executor.folder)
        self._restarts = collections.Counter[Path]()
        earlier = {cell.folder.path: self._ledger.job_of(cell.folder.path.name) for team in waiting for cell in team}
        alive = set(filter(None, earlier.values()))
        alive -= slurm.ended_now(alive).keys()
        for team in waiting:
            for cell in team:
                if earlier[cell.folder.path] in alive:
                    self.running.setdefault(earlier[cell.folder.path], []).append(cell)
            if rest := [cell for cell in team if earlier[cell.folder.path] not in alive]:
                self.queue.append(rest)
        if alive:
            log.info("Waiting for the jobs that an earlier sweep left in the queue: %s.", ", ".join(sorted(alive)))

    def submit(self, team: Team) -> str:
        self._ledger.enter(_names(team), name := super().submit(team))
        return name

    def collect(self) -> Iterator[tuple[Team, str]]:
        """An earlier sweep's job that leaves its cells unfinished is submitted again, as is one that Slurm dropped."""
        states = self._slurm.ended(self.running)
        for name, team in list(self.running.items()):
            job = self._jobs.get(name)
            over = job.paths.result_pickle.exists() if job else all(cell.folder.finished for cell in team)
            if not over and name not in states:
                continue
            del self.running[name]
            self._jobs.pop(name, None)
            self._ledger.strike(_names(team))
            self._restarts[team[0].folder.path] += 1
            lost = states.get(name) in slurm.LOST and self._restarts[team[0].folder.path] <= RESTARTS
            if not over and (lost or not job):
                self.queue.appendleft(team)
            else:
                yield team, self._failure(job, f"ended as {states.get(name)} with no result") if job else ""

    def leave(self, hung_up: bool) -> None:
        if not hung_up:
            slurm.cancel(self.running)
        elif self.running:
            log.info("These jobs go on, and the same command waits for them: %s.", ", ".join(self.running))


def _names(team: Team) -> list[str]:
    return [cell.folder.path.name for cell in team]
