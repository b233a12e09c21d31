"""Train and score every seed of one config."""

import argparse
import contextlib
import gc
from collections.abc import Callable, Iterator

from rich.console import Console

import ctd_jax
from ctd_jax import signals
from ctd_jax.cli import overrides
from ctd_jax.config.loading import is_shipped
from ctd_jax.config.overrides import to_settings
from ctd_jax.data import workbook
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.progress import Progress
from ctd_jax.reports.display import display
from ctd_jax.runs.code import ONLY_OURS
from ctd_jax.runs.folder import RunFolder
from ctd_jax.settings import Settings


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a name or a path, and a variant: mnist, my.py, thing:smoke")
    parser.add_argument("--workdir", help="the run's folder; by default a fresh one under runs/")
    add_process_flags(parser)
    parser.epilog = overrides.HELP


def add_process_flags(parser: argparse.ArgumentParser) -> None:
    several = parser.add_argument_group("several machines", "Start the same command in every process.")
    several.add_argument("--distributed", action="store_true", help="find the others through Slurm, MPI or a TPU pod")
    several.add_argument(
        "--coordinator", metavar="HOST:PORT", help="where process 0 listens, in place of --distributed"
    )
    several.add_argument("--num-processes", type=int, help="how many processes there are, with --coordinator")
    several.add_argument("--process-id", type=int, help="which of them this is, from 0")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    config = ctd_jax.load_config(flags.config, overrides.parse_overrides(rest))
    gc.set_threshold(100_000)  # Importing and tracing make millions of objects that last; collecting costs a second.
    _refuse_too_much_data(to_settings(config))
    if flags.alone and is_shipped(flags.config):
        ONLY_OURS.set(True)
    run_with_progress(flags, lambda progress: ctd_jax.run(config, flags.workdir, progress))


def run_with_progress(flags: argparse.Namespace, run: Callable[[Progress], object]) -> None:
    """Calls `run` with a progress display, and then prints its summary."""
    with _process_group(flags) as leads:
        console = Console(markup=False, highlight=False, emoji=False, quiet=not leads)
        with display(console) as progress:
            progress.summarises = True
            run(progress)
    if leads:
        from ctd_jax.reports.summary import summary

        print(*summary(RunFolder(flags.workdir or progress.workdir)), sep="\n")


def _refuse_too_much_data(settings: Settings) -> None:
    """Checks a file's size before JAX is imported, which takes seconds.

    It skips a pipe, which can be read only once, and Parquet and spreadsheets, which can be read only whole.
    """
    path = user_path(settings.data.source)
    if settings.world == "custom" and path.is_file() and path.suffix.lower() not in (".parquet", *workbook.SUFFIXES):
        from ctd_jax.data.readers.dataset import begin_reading

        begin_reading(settings.data)


@contextlib.contextmanager
def _process_group(flags: argparse.Namespace) -> Iterator[bool]:
    """Joins the other processes if there are any, and yields whether this is the first."""
    place = (flags.coordinator, flags.num_processes, flags.process_id)
    if place == (None, None, None) and not flags.distributed:
        yield True
        return
    if place != (None, None, None) and (None in place or not 0 <= flags.process_id < flags.num_processes):
        raise UserError("Give --coordinator=HOST:PORT, --num-processes=N and a --process-id from 0 to N-1 together.")
    from ctd_jax.training import devices, hosts

    devices.join_processes(*place)
    with signals.holding():  # A process that stopped alone would leave the others waiting for it.
        yield hosts.leads()
