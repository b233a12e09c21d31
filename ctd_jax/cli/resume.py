"""Go on with a stopped run, under the config in its folder."""

import argparse

import ctd_jax
from ctd_jax.cli import overrides, run
from ctd_jax.config import load_extensions


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR")
    overrides.add_extensions(parser)
    run.add_process_flags(parser)
    parser.epilog = "--config.training.seeds_at_once and --config.training.save_seconds may change, and no other key."


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    changes = overrides.parse_overrides(rest)
    load_extensions(flags.extensions)
    run.shown(flags, lambda progress: ctd_jax.resume(flags.workdir, progress, changes))
