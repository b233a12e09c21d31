"""Go on with a stopped run, under the config in its folder."""

import argparse

import ctd_jax
from ctd_jax.cli import overrides, run
from ctd_jax.config.loading import load_extensions
from ctd_jax.settings.keys import INCIDENTAL, LOCATIONS


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="the run's folder")
    overrides.add_extensions(parser)
    run.add_process_flags(parser)
    parser.epilog = f"Only these may change, as in --config.data.source=MOVED: {', '.join(INCIDENTAL + LOCATIONS)}."


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    changes = overrides.parse_overrides(rest)
    load_extensions(flags.extensions)
    run.run_with_progress(flags, lambda progress: ctd_jax.resume(flags.workdir, progress, changes))
