"""Flags that several commands share: `--config.KEY=VALUE` and `--extensions`."""

import argparse
from collections.abc import Sequence

from ctd_jax.errors import UserError

PREFIX = "--config."
HELP = (
    "Set any config key with --config.KEY=VALUE, as in --config.num_seeds=3; docs/reference/config.md lists the keys."
)


def add_extensions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--extensions", action="append", default=[], metavar="FILE", help="a file that registers the run's own parts"
    )


def parse_overrides(arguments: Sequence[str]) -> dict[str, str]:
    """Parses the flags that set config keys.

    Args:
        arguments: each is `--config.KEY=VALUE`, `--config.KEY VALUE`, or a bare `--config.KEY` for True.

    Returns:
        Each key's value, as text.
    """
    overrides = {}
    pending = list(arguments)
    while pending:
        flag = pending.pop(0)
        if not flag.startswith(PREFIX):
            raise UserError(f"{flag} is not a flag of this command. {HELP}")
        key, equals, value = flag.removeprefix(PREFIX).partition("=")
        if not equals:
            value = pending.pop(0) if pending and not pending[0].startswith("--") else "True"
        overrides[key] = value
    return overrides
