"""The error for a user's mistake."""

import difflib
import importlib
from collections.abc import Iterable, Mapping
from types import ModuleType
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


def extra(module: str, name: str, purpose: str) -> ModuleType:
    """Imports a module that only the extra `name` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs the extra {name}; run pip install '.[{name}]' in the ctd-jax checkout."
        ) from error
