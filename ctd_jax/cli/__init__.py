"""The `ctd` command: flags in, library call, exit code out."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import ctd_jax
from ctd_jax.cli import reproduce, run, sweep
from ctd_jax.errors import Interrupted, UserError

COMMANDS = {"run": run, "sweep": sweep, "reproduce": reproduce}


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
    previous = signal.signal(signal.SIGTERM, _interrupt)
    try:
        return COMMANDS[flags.command].main(flags, rest) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("Stopped. The same command, given the same folder, goes on from here.", file=sys.stderr)
        return 128 + (stop.signal if isinstance(stop, Interrupted) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _interrupt(number: int, _: Any) -> NoReturn:
    raise Interrupted(number)
