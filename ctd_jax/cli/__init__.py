"""The `ctd` command: flags in, library call, exit code out."""

import argparse
import logging
import sys
from collections.abc import Sequence

import ctd_jax
from ctd_jax.cli import reproduce, run
from ctd_jax.errors import UserError

COMMANDS = {"run": run, "reproduce": reproduce}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ctd", description="Composition through Decomposition.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=ctd_jax.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_flags(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        )
    flags, rest = parser.parse_known_args(argv)
    log = logging.getLogger("ctd_jax")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        COMMANDS[flags.command].main(flags, rest)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command with the same folder keeps the stages that finished.", file=sys.stderr)
        return 130
    return 0
