"""Run a grid over config keys, on this machine or on Slurm, and gather one table."""

import argparse
from collections.abc import Sequence

from ctd_jax.cli import overrides
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.progress import logging_once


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
    parser.add_argument("--jobs", type=int, help="jobs at a time: 1 here and 100 on Slurm by default")
    parser.epilog = overrides.HELP + " It applies to every cell."


@logging_once()
def main(flags: argparse.Namespace, rest: list[str]) -> int:
    from ctd_jax.sweeps import grid, sweeping

    cells = grid.expand(flags.config, overrides.parse_overrides(rest), _grid(flags.grid), flags.out)
    runner = sweeping.as_jobs(flags.out, flags.jobs, flags.slurm)
    sweeping.run_cells(cells, flags.out, runner, lambda line: print(line, flush=True))
    finished = sum(cell.folder.finished for cell in cells)
    print(f"{finished} of {len(cells)} cells are finished. The table is {flags.out / 'results.csv'}.")
    print(f"Report: {flags.out / 'report.html'}")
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
