"""Print a finished run's scores again."""

import argparse

from ctd_jax.errors import UserError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a finished run")
    parser.add_argument("--all", action="store_true", help="every score, with what it means")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from ctd_jax.reports.summary import summary
    from ctd_jax.runs.folder import RunFolder

    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command.")
    print(*summary(RunFolder(flags.workdir), flags.all), sep="\n")
