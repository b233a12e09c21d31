"""The error for a user's mistake."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class UserError(ValueError):
    """A mistake the user can mend. The command line prints the message and exits with status 2."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run. The command line exits with 128 plus its number."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a question that offers the known name closest to `name`, or nothing if none is close."""
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, list(known), n=1))


def choose(key: str, name: str, table: Mapping[str, T]) -> T:
    """Returns `table[name]`, where `name` is the value of config key `key`."""
    if name not in table:
        raise UserError(f"{key} is {name!r}; choose one of {', '.join(table)}.")
    return table[name]
