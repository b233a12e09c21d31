"""Write one offline HTML report of a finished run, or of several side by side."""

import argparse
from pathlib import Path

from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.folder import RunFolder


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", nargs="+", metavar="DIR")
    parser.add_argument("--out", type=user_path, help="DIR/report.html by default, or comparison.html for several")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    from ctd_jax.reports.page import write_report

    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command.")
    folders = [RunFolder(workdir) for workdir in flags.workdirs]
    out = flags.out or (folders[0].report if len(folders) == 1 else Path("comparison.html"))
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out is {out}; give a file name that ends in .html.")
    write_report(folders, out)
    print(f"Report: {out}")
