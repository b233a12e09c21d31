"""Write a finished run's messages as an ELCC corpus, with its metadata."""

import argparse

import ctd_jax
from ctd_jax.errors import UserError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a finished run")
    parser.add_argument("--out", metavar="FOLDER", required=True, help="where the corpus goes")
    parser.add_argument("--regime", help="by default the most advanced")
    parser.add_argument("--seed", type=int, nargs="+", help="by default the first; several each get a folder")


def main(flags: argparse.Namespace, rest: list[str]) -> None:
    if rest:
        raise UserError(f"{rest[0]} is not a flag of this command.")
    for folder in ctd_jax.export(flags.workdir, flags.out, flags.regime, flags.seed):
        print(f"Corpus: {folder / 'corpus.jsonl'}")
