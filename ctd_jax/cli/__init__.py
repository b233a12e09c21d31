"""The `ctd` command: flags in, library call, exit code out."""

import argparse
import contextlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import ctd_jax
from ctd_jax import signals
from ctd_jax.cli import agents, export, inspect, report, reproduce, resume, run, score, sweep
from ctd_jax.errors import Interrupted, UserError
from ctd_jax.files import accessible
from ctd_jax.progress import logging_to_stderr

COMMANDS: dict[str, Any] = {
    "inspect": inspect,
    "run": run,
    "resume": resume,
    "sweep": sweep,
    "reproduce": reproduce,
    "report": report,
    "score": score,
    "export": export,
    "describe": agents.Describe,
    "find": agents.Find,
    "choose": agents.Choose,
    "name": agents.Name,
}


def main(argv: Sequence[str] | None = None) -> int:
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
    flags, rest = parser.parse_known_args(argv)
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
