"""The `ctd` command: flags in, library call, exit code out."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import ctd_jax
from ctd_jax.cli import agents, report, reproduce, run, score, sweep
from ctd_jax.errors import Interrupted, UserError

COMMANDS: dict[str, Any] = {
    "run": run,
    "sweep": sweep,
    "reproduce": reproduce,
    "report": report,
    "score": score,
    "describe": agents.Describe,
    "choose": agents.Choose,
    "name": agents.Name,
}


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
    log.addHandler(handler := logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False  # Libraries give the root logger a handler of their own.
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
        log.removeHandler(handler)
        log.propagate = True


def _interrupt(number: int, _: Any) -> NoReturn:
    raise Interrupted(number)
