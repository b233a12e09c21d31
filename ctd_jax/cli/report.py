"""Write one offline HTML report of a finished run, of several side by side, or of a sweep."""

import argparse

import ctd_jax
from ctd_jax.errors import UserError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", nargs="+", metavar="DIR", help="finished runs, or one sweep")
    parser.add_argument("--out", help="DIR/report.html by default, or comparison.html for several")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command.")
    print(f"Report: {ctd_jax.report(flags.workdirs, flags.out)}")
