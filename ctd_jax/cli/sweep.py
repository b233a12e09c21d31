"""Run a grid over config keys, on this machine or on Slurm, and gather one table."""

import argparse
import contextlib
from collections.abc import Sequence

from ctd_jax.cli import overrides
from ctd_jax.config import to_settings
from ctd_jax.errors import UserError
from ctd_jax.files import user_path, writable
from ctd_jax.progress import logging_once
from ctd_jax.training.slurm_options import parse_options
from ctd_jax.unread import warn_of_unread

SLURM_JOBS = 100


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a name or a path, and a variant, as for `ctd run`")
    parser.add_argument(
        "--grid",
        action="append",
        nargs="+",
        required=True,
        metavar=("KEY=A,B", "VALUE"),
        help="a key and its values, once per key; write KEY A B where values hold commas",
    )
    parser.add_argument("--out", type=user_path, required=True, help="the sweep's folder")
    parser.add_argument(
        "--slurm",
        nargs="*",
        action="extend",
        metavar="OPTION=VALUE",
        help="submit to Slurm, as in --slurm partition=gpu time=120",
    )
    parser.add_argument("--jobs", type=int, help=f"jobs at a time: 1 here and {SLURM_JOBS} on Slurm by default")
    parser.epilog = overrides.HELP + " It applies to every cell."


@logging_once()
def main(flags: argparse.Namespace, rest: list[str]) -> int:
    from ctd_jax.reports.tidy import write_tidy
    from ctd_jax.training import sweep

    if flags.jobs is not None and flags.jobs < 1:
        raise UserError(f"--jobs is {flags.jobs}; it must be at least 1.")
    cells = sweep.expand(flags.config, overrides.parse_overrides(rest), _grid(flags.grid), flags.out)
    executor = sweep.make_executor(flags.out / "logs", None if flags.slurm is None else parse_options(flags.slurm))
    with writable(flags.out):
        flags.out.mkdir(parents=True, exist_ok=True)
    teams = sweep.teams(cells)
    warn_of_unread([to_settings(cell.config) for team in teams for cell in team])
    print(f"{len(cells)} cells: {sum(map(len, teams))} to run, in {len(teams)} jobs.", flush=True)
    failures = {}
    at_once = flags.jobs or (1 if flags.slurm is None else SLURM_JOBS)
    try:
        with contextlib.closing(sweep.run_teams(teams, executor, at_once)) as ended:
            for team, failure in ended:
                for cell in team:
                    failures[cell.folder.path] = failure
                    print(f"{cell.folder.path.name}: {f'failed. {failure}' if failure else 'finished'}", flush=True)
    finally:
        write_tidy(flags.out / "results.csv", cells, failures)
    finished = sum(cell.folder.finished for cell in cells)
    print(f"{finished} of {len(cells)} cells are finished. The table is {flags.out / 'results.csv'}.")
    return 0 if finished == len(cells) else 1


def _grid(axes: Sequence[Sequence[str]]) -> dict[str, Sequence[str]]:
    pairs: list[tuple[str, Sequence[str]]] = []
    for words in axes:
        if "=" not in words[0]:
            pairs.append((words[0], words[1:]))
        else:
            pairs += [
                (key, values.split(",") if values else []) for key, _, values in (w.partition("=") for w in words)
            ]
    for key, values in pairs:
        if not values or sum(key == other for other, _ in pairs) > 1:
            raise UserError(f"Give --grid {key} once, with all its values, as in --grid {key}=A,B.")
    return dict(pairs)
