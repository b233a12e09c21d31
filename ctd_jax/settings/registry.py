"""The tables in which a config finds its parts by name, and what users have added to them. Imports no JAX."""

import functools
import inspect
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from ctd_jax.errors import UserError
from ctd_jax.settings.options import Options

Entry = TypeVar("Entry")
Made = TypeVar("Made")

NO_FILE = "this program"
_TABLES: dict[str, "Registry[Any]"] = {}  # By config key. A table that nobody has imported has nothing added.


class Registry(dict[str, Entry]):
    """A dict of the values that one config key may take. Add to it as to any dict."""

    def __init__(self, key: str, shipped: Mapping[str, Entry], doc: str) -> None:
        super().__init__(shipped)
        self._key, self._shipped, self.__doc__ = key, dict(shipped), doc
        _TABLES[key] = self

    def __setitem__(self, name: str, entry: Entry) -> None:
        """Running a file or a notebook's cell again registers the same definitions, and gets no warning."""
        if (earlier := self.added().get(name)) is not None and origin(earlier) != origin(entry):
            logging.getLogger(__name__).warning(
                "warning: %s=%s was %s of %s, and is now %s of %s.", self._key, name, *origin(earlier), *origin(entry)
            )
        super().__setitem__(name, entry)

    def update(self, entries: Any = (), /, **more: Entry) -> None:  # type: ignore[override]
        for name, entry in dict(entries, **more).items():
            self[name] = entry

    def __ior__(self, entries: Any) -> Self:  # type: ignore[override,misc]
        self.update(entries)
        return self

    def ship(self, name: str, entry: Entry) -> None:
        """Adds an entry that comes with the package. One that a user has registered under that name stays."""
        self._shipped[name] = entry
        self.setdefault(name, entry)

    def added(self) -> dict[str, Entry]:
        """Returns the entries that did not ship with the package."""
        return {name: entry for name, entry in self.items() if entry is not self._shipped.get(name)}

    def choose(self, name: str) -> Entry:
        """Returns an entry, or raises a `UserError` that lists them."""
        if name not in self:
            cure = f"choose one of {', '.join(self)}, or load" if self else "load"
            raise UserError(f"{self._key} is {name!r}; {cure} the file that registers it.")
        return self[name]


def added(key: str, name: str) -> Any:
    """Returns what a user has registered under `name` for a config key, or None."""
    return _TABLES[key].added().get(name) if key in _TABLES else None


def options_of(entry: object) -> Options | None:
    """Returns the defaults of the keys that a class or a function declares, if it does."""
    if inspect.isclass(entry):
        default = getattr(entry, "options", None)
    else:
        parameter = inspect.signature(entry).parameters.get("options") if callable(entry) else None
        default = parameter and parameter.default
    return default if isinstance(default, Options) else None


def with_options(entry: Callable[..., Made], options: Options | None) -> Callable[..., Made]:
    """Returns a class or a function with the values of its own keys filled in, if it declares any."""
    return functools.partial(entry, options=options) if options and options_of(entry) else entry


def declared() -> dict[str, Options]:
    """Returns the config sections that registered parts declare, with their defaults."""
    sections: dict[str, Options] = {}
    for table in _TABLES.values():
        for name, entry in table.added().items():
            if (defaults := options_of(entry)) and sections.setdefault(name, defaults) != defaults:
                raise UserError(f"Two parts are named {name} and declare different options; rename one.")
    return sections


def origin(entry: object) -> tuple[str, str]:
    """Returns a definition's name, and its file if it has one."""
    entry = getattr(entry, "func", entry)
    members = map(inspect.unwrap, filter(callable, vars(entry).values() if inspect.isclass(entry) else [entry]))
    functions = (one for one in members if inspect.isfunction(one) and one.__module__ == entry.__module__)
    files = (os.path.abspath(one.__globals__["__file__"]) for one in functions if one.__globals__.get("__file__"))
    return getattr(entry, "__qualname__", type(entry).__qualname__), next(files, NO_FILE)
