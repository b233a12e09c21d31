"""Users' paths, where caches live, and writing a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ctd_jax.errors import UserError


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expands a leading ~, which a shell leaves alone in a flag such as --out=~/x."""
    return Path(os.path.expanduser(path))


def cache_folder() -> Path:
    """Returns the folder for compiled programs and prepared data sets."""
    return user_path(os.environ.get("CTD_CACHE_DIR") or "~/.cache/ctd-jax").absolute()


@contextlib.contextmanager
def accessible() -> Iterator[None]:
    """Turns the system's refusal of a path, as of a folder that may not be entered, into an error that names it."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise UserError(
            f"Cannot use {error.filename} ({error.strerror}); check the path and its permissions."
        ) from error


@contextlib.contextmanager
def writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {path} ({error.strerror}); make room or give another folder.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with writable(path), replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def as_text(value: Any) -> Any:
    """Keeps a spreadsheet from reading text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
