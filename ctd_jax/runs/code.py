"""Digests of the source of the parts that a user added, by which a run notices that one was edited. Imports no JAX."""

import ast
import contextvars
import functools
import hashlib
import inspect
import linecache
import logging
import os
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from ctd_jax.errors import UserError
from ctd_jax.settings import Settings, registry

SCORING_PARTS = ("metrics=",)  # The beginnings of the names of the parts that have no say in training.
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))
)
# Whether the process is the `ctd` command on a shipped config, so that no code of the user's can have run in it.
ONLY_OURS = contextvars.ContextVar("only_ours", default=False)


def code_of(settings: Settings) -> dict[str, dict[str, str]]:
    """Returns the `digest` and the `file` of each added part in use, under a name such as `channel.kind=axes`.

    Args:
        settings: the run's.
    """
    parts = {f"{key}={name}": registry.added(key, name) for key, name in settings.parts}
    return {name: {"digest": digest(part), "file": registry.origin(part)[1]} for name, part in parts.items() if part}


def require_parts(workdir: Path, description: Mapping[str, Any], keys: tuple[str, ...] = ("",)) -> None:
    """Refuses a run whose added parts are not registered.

    The file that a folder names is never run unasked, since the folder may be someone else's.

    Args:
        workdir: the run's folder.
        description: its config.json.
        keys: the config keys whose parts are needed; by default all.
    """
    for part, stored in description.get("code", {}).items():
        if part.startswith(keys) and not registry.added(*part.split("=", 1)):
            file = "the program that made it" if stored["file"] == registry.NO_FILE else stored["file"]
            raise UserError(
                f"The run in {workdir} has {part}, which was defined in {file}. Register it first: "
                "import that file, or on the command line give --extensions=FILE."
            )


def warn_of_changed_code(workdir: Path, description: Mapping[str, Any]) -> None:
    """Warns of each part that was edited since a run which is only being read.

    Args:
        workdir: the run's folder.
        description: its config.json.
    """
    for part in _edited_parts(description):
        logging.getLogger(__name__).warning(
            "warning: the code of %s has changed since the run in %s began. What that folder holds came from the "
            "earlier code; train in a new folder to use this one.",
            *(part, workdir),
        )


def check_code(workdir: Path, description: Mapping[str, Any], allowed: bool) -> None:
    """Refuses to train on from weights that other code made.

    Args:
        workdir: the folder that holds the weights.
        description: its config.json.
        allowed: whether to warn and go on.
    """
    for part in _edited_parts(description):
        if part.startswith(SCORING_PARTS):
            continue
        if not allowed:
            raise UserError(
                f"The run in {workdir} cannot be trained further: the code of {part} has changed since it began, so "
                "the results would mix the two. Restore the code or train in a new folder. To go on all the same, give "
                "--config.training.allow_changed_code."
            )
        logging.getLogger(__name__).warning(
            "warning: the code of %s has changed since the run began, and these results mix the two.", part
        )


def digest(part: object) -> str:
    """Returns a hash of a part's source, and of the user's helpers and constants that it names.

    Comments, layout, the rest of its file and installed libraries do not count. Nor does code whose source Python did
    not keep, as after `exec`.

    Args:
        part: a class, a function or a `functools.partial` of one.
    """
    fields = [value for name, value in vars(part).items() if name[0] != "_"] if inspect.isclass(part) else []
    seen: set[FunctionType] = set()
    sources = [source for value in (part, *fields) for source in _sources(value, seen)]
    return hashlib.sha256("\n".join(sources).encode()).hexdigest()[:16]


def _edited_parts(description: Mapping[str, Any]) -> Iterator[str]:
    for name, stored in description.get("code", {}).items():
        part = registry.added(*name.split("=", 1))
        if part and stored["digest"] and stored["digest"] != digest(part):
            yield name


def _sources(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    """Follows a function's globals too, since a helper or a constant may be in another file or notebook cell."""
    if isinstance(value, int | float | str):
        yield repr(value)
    elif isinstance(value, functools.partial):
        for argument in (value.func, *value.args, *value.keywords.values()):
            yield from _sources(argument, seen)
    elif callable(value):
        for function in _users_functions(value):
            if function not in seen:
                seen.add(function)
                statements = _statements(function)
                yield from map(ast.unparse, statements)
                for variable in _outer_variables(function, statements):
                    yield from _sources(variable, seen)


def _users_functions(value: Any) -> list[FunctionType]:
    """Returns a function itself, or the methods of a class or an instance, less those of libraries."""
    bases = (value if inspect.isclass(value) else type(value)).__mro__
    members = [value, *(member for base in bases for member in vars(base).values())]
    functions = filter(inspect.isfunction, map(inspect.unwrap, filter(callable, members)))
    return [function for function in functions if not function.__code__.co_filename.startswith(_LIBRARIES)]


def _statements(function: FunctionType) -> list[ast.stmt]:
    """Returns the top-level statement that holds a function, and those in its file that define what it names."""
    file, line = function.__code__.co_filename, function.__code__.co_firstlineno
    linecache.checkcache(file)
    try:
        body = ast.parse("".join(linecache.getlines(file))).body
    except SyntaxError:
        return []
    reached = [statement for statement in body if (statement.end_lineno or 0) >= line][:1]
    for statement in reached:  # It grows as it is read.
        names = _names(statement, ast.Load)
        reached += [other for other in body if other not in reached and names & _defined_by(other)]
    return reached


def _outer_variables(function: FunctionType, statements: list[ast.stmt]) -> list[object]:
    """Returns the values of the globals and the closure's variables that a function reads."""
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # A variable of the closure has no value yet.
        return []
    values = {**variables.globals, **variables.nonlocals}  # Python 3.11 lists globals that are named as attributes too.
    names = {name for statement in statements for name in _names(statement, ast.Load)}
    return [values[name] for name in sorted(values.keys() & names)]


def _defined_by(statement: ast.stmt) -> set[str]:
    return {statement.name} if isinstance(statement, ast.FunctionDef | ast.ClassDef) else _names(statement, ast.Store)


def _names(statement: ast.stmt, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
