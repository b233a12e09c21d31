"""A grid over config keys, run through submitit. Imports no JAX: only the jobs do."""

import collections
import dataclasses
import hashlib
import itertools
import json
import math
import os
import re
import shutil
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import submitit

import ctd_jax
from ctd_jax.config import load_config, to_settings
from ctd_jax.errors import UserError
from ctd_jax.folder import RunFolder, differences
from ctd_jax.settings import flatten, program_of

MAX_CELLS = 10_000
MAX_TOGETHER = 16  # Cells in one job. More would save little compilation, and leave a cluster idle.
LOCAL_MINUTES = 10**7  # submitit wants a time limit, and its default is minutes.
LOCAL_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": None, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class GridCell(NamedTuple):
    """One point of the grid: its values of the swept keys, its whole config and its run folder.

    `origin` is the config's name or file. A job loads it again, since a file may add a world, encoder or channel.
    """

    origin: str
    values: dict[str, Any]
    config: dict[str, Any]
    folder: RunFolder


def expand(config: str, overrides: Mapping[str, Any], grid: Mapping[str, Sequence[Any]], out: Path) -> list[GridCell]:
    """Returns every combination of the grid's values, each checked, and each with a folder named after them."""
    if both := grid.keys() & overrides.keys():
        raise UserError(f"{min(both)} is both fixed and swept; leave one out.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
        raise UserError(f"The grid has {count:,} cells; split it into sweeps of at most {MAX_CELLS:,}.")
    cells = {}
    for point in itertools.product(*grid.values()):
        resolved = load_config(config, {**overrides, **dict(zip(grid, point, strict=True))}).to_dict()
        values = {key: flatten(resolved)[key] for key in grid}
        folder = RunFolder(out / "runs" / _folder_name(values))
        if (folder.path / "config.json").exists() and (
            changes := differences(folder.description()["config"], resolved)
        ):
            raise UserError(f"{folder.path} holds a different run: {changes}. Give a new --out.")
        cells[folder.path] = GridCell(config, values, resolved, folder)
    return list(cells.values())


def teams(cells: Sequence[GridCell]) -> list[list[GridCell]]:
    """Groups the unfinished cells that can share one compiled program."""
    groups = collections.defaultdict(list)
    for cell in cells:
        if not cell.folder.finished:
            groups[json.dumps(program_of(to_settings(cell.config)))].append(cell)
    return [group[n : n + MAX_TOGETHER] for group in groups.values() for n in range(0, len(group), MAX_TOGETHER)]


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
            load_config(self.origin)
            ctd_jax.run_together(self.configs, self.workdirs)
        except UserError as error:
            return str(error)
        return ""


def make_executor(logs: Path, slurm: Mapping[str, Any] | None) -> submitit.Executor:
    """`slurm` holds sbatch options under submitit's names, as `partition` or `time`; None runs on this machine."""
    if slurm is None:
        local = submitit.LocalExecutor(logs)
        local.update_parameters(timeout_min=LOCAL_MINUTES)
        return local
    if not shutil.which("sbatch"):
        raise UserError("Slurm's sbatch is not on the PATH; run this on a login node, or leave --slurm out.")
    executor = submitit.SlurmExecutor(logs)
    try:
        executor.update_parameters(**{"job_name": "ctd", "time": 60, "cpus_per_task": 2, **slurm})
    except ValueError as error:
        raise UserError(f"--slurm takes submitit's options. {' '.join(str(error).split())}") from error
    return executor


def run_teams(
    waiting: list[list[GridCell]], executor: submitit.Executor, at_once: int
) -> Generator[tuple[list[GridCell], str], None, None]:
    """Yields each team as its job ends, with the cause if it failed. Leaving early cancels the jobs that remain."""
    queue = collections.deque(waiting)
    running: dict[submitit.Job, list[GridCell]] = {}
    try:
        while queue or running:
            while queue and len(running) < at_once:
                team = queue.popleft()
                running[_submit(executor, team)] = team
            time.sleep(0.2)
            for job in [job for job in running if job.done()]:
                yield running.pop(job), _failure(job)
    finally:
        for job in running:
            job.cancel(check=False)


def _submit(executor: submitit.Executor, team: list[GridCell]) -> submitit.Job:
    # submitit hides the GPUs from a local job. It gets them back, and takes only the memory that it needs.
    local = {name: os.environ.get(name, default) for name, default in LOCAL_ENVIRONMENT.items()}
    environment = local if isinstance(executor, submitit.LocalExecutor) else {}
    configs, workdirs = [cell.config for cell in team], [cell.folder.path for cell in team]
    try:
        return executor.submit(Job(team[0].origin, configs, workdirs, environment))
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"The job was refused: {' '.join(str(error).split())}") from error


def _failure(job: submitit.Job) -> str:
    try:
        return job.result()
    except submitit.core.utils.UncompletedJobError:
        return f"The job crashed or was killed; see {job.paths.stderr}."


def _folder_name(values: Mapping[str, Any]) -> str:
    """Is readable, and ends in a digest that keeps apart values which read alike."""
    label = ",".join(f"{key}={value}" for key, value in sorted(values.items()))
    return f"{re.sub(r'[^A-Za-z0-9_.,=-]', '_', label)[:120]}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"
