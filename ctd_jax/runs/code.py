"""Digests of the code of the parts that a user added, by which a run notices that one was edited. Imports no JAX.

A digest covers a class's or a function's bytecode, with the user's constants, helpers and base classes that it
reaches. Comments and other code in its file leave it alone. Libraries, and files that the code reads, are not covered.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ctd_jax.errors import UserError
from ctd_jax.settings import Settings, registry

PYTHON = f"{sys.implementation.cache_tag}:"  # Bytecode differs between versions.
_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))
_PLAIN = (bool, int, float, complex, str, bytes, range, slice, PurePath, type(None))


def code_of(settings: Settings) -> dict[str, dict[str, str]]:
    """Returns the `digest` and the `file` of each added part in use, under a name such as `channel.kind=axes`."""
    entries = {f"{key}={name}": registry.added(key, name) for key, name in settings.parts}
    return {part: {"digest": digest(own), "file": registry.origin(own)[1]} for part, own in entries.items() if own}


def require_parts(workdir: Path, description: Mapping[str, Any], keys: tuple[str, ...] = ("",)) -> None:
    """Refuses a run whose added parts, among those of these config keys, are not registered.

    The file that a folder names is never run unasked, since the folder may be someone else's.
    """
    for part, stored in description.get("code", {}).items():
        if part.startswith(keys) and not registry.added(*part.split("=", 1)):
            file = "the program that made it" if stored["file"] == registry.NO_FILE else stored["file"]
            raise UserError(
                f"The run in {workdir} has {part}, which was defined in {file}. Register it first: "
                "import that file, or on the command line give --extensions=FILE."
            )


def changed_code(description: Mapping[str, Any]) -> list[str]:
    """Compares a run's config.json with the parts that are registered now, and says of each edited one that it is."""
    changes = []
    for part, stored in description.get("code", {}).items():
        entry = registry.added(*part.split("=", 1))
        if entry and digest(entry) != stored["digest"]:
            change = "has changed" if stored["digest"].startswith(PYTHON) else "may have changed with Python's version"
            changes.append(f"the code of {part} {change}")
    return changes


def warn_of_changed_code(workdir: Path, description: Mapping[str, Any]) -> None:
    """For a run that is only read."""
    for change in changed_code(description):
        logging.getLogger(__name__).warning(
            "warning: %s since the run in %s began. What that folder holds came from the earlier code; train in a "
            "new folder to use this one.",
            *(change, workdir),
        )


def check_code(workdir: Path, description: Mapping[str, Any], allowed: bool) -> None:
    """Refuses to train on from weights that other code made, unless that is `allowed`."""
    for change in changed_code(description):
        if not allowed:
            raise UserError(
                f"The run in {workdir} cannot be trained further: {change} since it began, so the results would mix "
                "the two. Restore the code or train in a new folder. To go on all the same, give "
                "--config.training.allow_changed_code."
            )
        logging.getLogger(__name__).warning("warning: %s since the run began, and these results mix the two.", change)


def digest(entry: object) -> str:
    found = hashlib.sha256()
    for piece in _Walk(entry).pieces(entry):
        found.update(piece if isinstance(piece, bytes) else repr(piece).encode())
    return PYTHON + found.hexdigest()[:16]


class _Walk:
    def __init__(self, entry: object) -> None:
        self._package = _package(getattr(entry, "func", entry))
        self._seen: dict[int, object] = {}

    def pieces(self, value: Any) -> Iterator[object]:
        if isinstance(value, _PLAIN):
            yield value
        elif isinstance(value, np.ndarray | np.generic) or type(value).__name__ == "ArrayImpl":  # The last is JAX's.
            yield value.shape
            yield from self.pieces(value.tolist()) if value.dtype == object else [np.asarray(value).tobytes()]
        elif isinstance(value, set | frozenset):
            yield sorted(repr(list(self.pieces(one))) for one in value)
        elif isinstance(value, tuple) or id(value) not in self._seen:
            self._seen[id(value)] = value
            yield (
                getattr(value, "__qualname__", type(value).__qualname__)
                if callable(value)
                else type(value).__qualname__
            )
            for part in self._parts(value):
                yield from self.pieces(part)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, registry.Registry):
            return []
        if isinstance(value, tuple | list | Mapping):
            return list(value.items() if isinstance(value, Mapping) else value)
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property | functools.cached_property):
            return [getattr(value, "fget", None), getattr(value, "func", None)]
        if _package(type(value)) == "flax" and hasattr(type(value), "__get__"):  # A module's property.
            return [getattr(value, "wrapped", None)]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if not inspect.isclass(value) and (inner := inspect.unwrap(value)) is not value:
            return [inner]
        if isinstance(value, FunctionType):
            return self._of_function(value) if self._is_own(value, value.__code__.co_filename) else []
        if inspect.isclass(value):
            return [_members(base) for base in value.__mro__ if self._is_own(base)]
        if self._is_own(type(value)) or hasattr(value, "__dataclass_fields__"):
            return [type(value), {name: own for name, own in getattr(value, "__dict__", {}).items() if name[0] != "_"}]
        return []

    def _of_function(self, function: FunctionType) -> list[Any]:
        names = sorted(set(_names(function.__code__)))
        reached = [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                reached.append(cell.cell_contents)
        modules = [one for one in reached if isinstance(one, ModuleType) and self._is_own(one)]
        reached += [vars(module)[name] for module in modules for name in names if name in vars(module)]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *reached]

    def _is_own(self, value: Any, file: str = "") -> bool:
        """An installed package is a library, unless the part itself is in it."""
        module = value if isinstance(value, ModuleType) else sys.modules.get(getattr(value, "__module__", ""))
        name = _package(value)
        file = file or getattr(module, "__file__", None) or ""
        library = name in sys.stdlib_module_names or file.startswith(_LIBRARIES)
        return name != "ctd_jax" and (name == self._package or not library)


def _package(value: Any) -> str:
    return (value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "") or "").split(".")[0]


def _members(own: type) -> dict[str, Any]:
    """Python, dataclasses and Flax add members of their own, with names that begin with an underscore."""
    return {
        name: member
        for name, member in sorted(vars(own).items())
        if not name.startswith(("__", "_abc_", "_parent_ref")) or name in ("__call__", "__init__", "__post_init__")
    }


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
