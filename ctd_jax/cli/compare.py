"""Write a LaTeX table and figures that compare runs, the cells of a sweep, or the regimes of one run."""

import argparse

import ctd_jax
from ctd_jax.errors import UserError
from ctd_jax.files import user_path
from ctd_jax.settings import listed


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdirs", nargs="+", metavar="DIR", help="finished runs, or one sweep")
    parser.add_argument("--out", type=user_path, required=True, metavar="FOLDER", help="where the files go")
    parser.add_argument(
        "--scores", type=listed, metavar="A,B", help="keys such as acc,topsim; by default the main ones"
    )
    parser.add_argument("--regimes", type=listed, metavar="A,B", help="by default each run's most advanced")
    parser.add_argument("--name", action="append", metavar="TEXT", help="what to call a run; give one for each DIR")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command; put the flags after the folders.")
    table = ctd_jax.compare(flags.workdirs, flags.out, scores=flags.scores, regimes=flags.regimes, names=flags.name)
    print(table.to_string(index=False, float_format="{:z.3f}".format, na_rep="–"))
    print(f"\nlow and high bound a 95% interval. The table and the figures are in {flags.out}.")
