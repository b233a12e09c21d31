"""Runs a grid over config keys, and gathers its table and its report. Imports no JAX: only the runs do."""

import contextlib
import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import ctd_jax
from ctd_jax.config.loading import Config
from ctd_jax.config.overrides import to_settings
from ctd_jax.config.unread import warn_of_unread
from ctd_jax.errors import UserError
from ctd_jax.files import accessible, user_path, writable
from ctd_jax.progress import Progress
from ctd_jax.runs.results import frame
from ctd_jax.sweeps import grid as grids
from ctd_jax.sweeps.jobs import GridCell, Team, make_executor, run_teams
from ctd_jax.sweeps.overview import write_overview
from ctd_jax.sweeps.slurm_options import parse_options
from ctd_jax.sweeps.tidy import TEXT, tidy_rows, write_tidy

if TYPE_CHECKING:
    from pandas import DataFrame

SLURM_JOBS = 100
Ended = Generator[tuple[Team, str], None, None]  # Each team as it ends, with the cause if it failed.


@accessible()
def sweep(
    config: Config,
    grid: Mapping[str, Sequence[object]],
    out: str | Path,
    overrides: Mapping[str, object] | None = None,
    *,
    jobs: int | None = None,
    slurm: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> "DataFrame":
    """Runs every combination of `grid`, as `ctd sweep` does, and returns a row per cell, regime and seed.

    Called again, it skips finished cells and resumes the rest. A cell that fails with a `UserError` does not stop the
    others: it gets a warning, and one row with its `error`.

    Args:
        config: a config, or what `load_config` takes.
        grid: dotted keys, each with its values.
        out: the sweep's folder, which also gets results.csv and report.html.
        overrides: keys that are fixed for all cells.
        jobs: runs the cells in other processes, so many at a time. They know your own parts only if `config` is the
            file that registers them. By default, the cells run here, one after another.
        slurm: submits the jobs to Slurm with these options, such as `{"partition": "gpu", "time": 30}`.
        progress: as for `run`, where the cells run here.
    """
    cells = grids.expand(config, overrides or {}, grid, out := user_path(out))
    if jobs is None and slurm is None:
        failures = run_cells(cells, out, lambda teams: _here(teams, progress))
    else:
        words = None if slurm is None else [f"{name}={value}" for name, value in slurm.items()]
        failures = run_cells(cells, out, as_jobs(out, jobs, words))
    for path, failure in failures.items():
        if failure:
            logging.getLogger(__name__).warning("warning: %s failed. %s", path.name, failure)
    return frame(tidy_rows(cells, failures), TEXT)


def as_jobs(out: Path, jobs: int | None, slurm: Sequence[str] | None) -> Callable[[list[Team]], Ended]:
    """Returns what runs teams through submitit.

    Args:
        out: the sweep's folder.
        jobs: the most at a time; by default 1 here and 100 on Slurm.
        slurm: the words of `--slurm`, or None for this machine.
    """
    if jobs is not None and jobs < 1:
        raise UserError(f"--jobs is {jobs}; it must be at least 1.")
    executor = make_executor(out / "logs", None if slurm is None else parse_options(slurm))

    def submit(teams: list[Team]) -> Ended:
        warn_of_unread([to_settings(cell.config) for team in teams for cell in team])
        return run_teams(teams, executor, jobs or (1 if slurm is None else SLURM_JOBS))

    return submit


def run_cells(
    cells: Sequence[GridCell],
    out: Path,
    runner: Callable[[list[Team]], Ended],
    say: Callable[[str], None] = lambda _: None,
) -> dict[Path, str]:
    """Runs the unfinished cells, and returns why each failed, if it did. Even a stopped sweep writes its table.

    Args:
        cells: the whole grid.
        out: the sweep's folder.
        runner: runs teams of cells, and yields each as it ends.
        say: takes each line of progress.
    """
    with writable(out):
        out.mkdir(parents=True, exist_ok=True)
    ended = runner(teams := grids.teams(cells))
    say(f"{len(cells)} cells: {sum(map(len, teams))} to run, in {len(teams)} jobs.")
    failures: dict[Path, str] = {}
    try:
        with contextlib.closing(ended):
            for team, failure in ended:
                for cell in team:
                    failures[cell.folder.path] = failure
                    say(f"{cell.folder.path.name}: {f'failed. {failure}' if failure else 'finished'}")
    finally:
        write_tidy(out / "results.csv", cells, failures)
        write_overview(out, out / "report.html")
    return failures


def _here(teams: list[Team], progress: Progress | None) -> Ended:
    for team in teams:
        try:
            ctd_jax.run_together([cell.config for cell in team], [cell.folder.path for cell in team], progress)
        except UserError as error:
            yield team, str(error)
        else:
            yield team, ""
