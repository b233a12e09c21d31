"""Train and score every seed of one config."""

import argparse

from rich.console import Console

import ctd_jax
from ctd_jax.cli import overrides
from ctd_jax.cli.display import display
from ctd_jax.folder import RunFolder
from ctd_jax.reports.summary import print_summary


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a name or a path, and a variant: mnist, my.py, thing:smoke")
    parser.add_argument("--workdir", help="the run's folder; by default a fresh one under runs/")
    parser.epilog = overrides.HELP


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    config = ctd_jax.load_config(flags.config, overrides.parse_overrides(rest))
    console = Console(markup=False, highlight=False, emoji=False)
    with display(console) as progress:
        ctd_jax.run(config, flags.workdir, progress)
    print_summary(RunFolder(progress.workdir), console)
