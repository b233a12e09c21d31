"""The `ctd` command: flags in, library call, exit code out."""

import argparse
import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Protocol

import ctd_jax
from ctd_jax import signals
from ctd_jax.cli import agents, compare, export, inspect, report, reproduce, resume, run, score, summary, sweep
from ctd_jax.errors import Interrupted, UserError
from ctd_jax.files import accessible
from ctd_jax.progress import logging_to_stderr


class Command(Protocol):
    """A module or a class. Its docstring is the command's help."""

    def add_flags(self, parser: argparse.ArgumentParser) -> None: ...

    def main(self, flags: argparse.Namespace, rest: list[str]) -> int | None: ...


COMMANDS: dict[str, Command] = {
    "inspect": inspect,
    "run": run,
    "resume": resume,
    "sweep": sweep,
    "reproduce": reproduce,
    "summary": summary,
    "report": report,
    "compare": compare,
    "score": score,
    "export": export,
    "describe": agents.Describe,
    "find": agents.Find,
    "choose": agents.Choose,
    "name": agents.Name,
}
# Idle BLAS threads would spin on the cores that XLA needs, and JAX would note a Python traceback for every operation.
QUICKER = {"OPENBLAS_THREAD_TIMEOUT": "16", "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0"}


def script(*command: str) -> int:
    """Is `main` for a process that does nothing else, and returns its exit status.

    Args:
        command: what comes before the arguments of this process.
    """
    for name, value in QUICKER.items():
        os.environ.setdefault(name, value)
    status = main([*command, *sys.argv[1:]], alone=True)
    gc.freeze()  # Collecting JAX's objects at the exit would take half a second.
    return status


def main(argv: Sequence[str] | None = None, alone: bool = False) -> int:
    """Runs one `ctd` command.

    Args:
        argv: the arguments after the program's name. By default they are those of this process.
        alone: promises that no other code has run in this process, so a run may reuse an earlier one's programs.

    Returns:
        The exit status: 0 for success, 2 for a user's mistake, or 128 plus the number of a signal that stopped it.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
            stream.reconfigure(errors="backslashreplace")  # A terminal that lacks a letter shows its escape.
    parser = argparse.ArgumentParser(prog="ctd", description="Composition through Decomposition.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=ctd_jax.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_flags(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        )
    flags, rest = parser.parse_known_args(argv, argparse.Namespace(alone=alone))
    try:
        with logging_to_stderr(), signals.interrupting(), accessible():
            return COMMANDS[flags.command].main(flags, rest) or 0
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        with contextlib.suppress(OSError):  # After SIGHUP there may be no terminal.
            print("Stopped. The same command, given the same folder, goes on from here.", file=sys.stderr)
        return 128 + (stop.signal if isinstance(stop, Interrupted) else signal.SIGINT)
    except BrokenPipeError:  # As in `ctd score FILE | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # 128 + SIGPIPE
