"""Users' paths, where caches live, and writing a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ctd_jax.errors import UserError


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expands a leading ~, which a shell leaves alone in a flag such as --out=~/x."""
    return Path(os.path.expanduser(path))


def cache_folder() -> Path:
    """Returns the folder for compiled programs and prepared data sets."""
    return user_path(os.environ.get("CTD_CACHE_DIR") or "~/.cache/ctd-jax").absolute()


@contextlib.contextmanager
def accessible() -> Iterator[None]:
    """Turns an `OSError` about a path, such as a folder without permission, into a `UserError` that names it."""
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
    """Turns an `OSError` in the block into a `UserError` that says that `path` cannot be written."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write to {path} ({error.strerror}); make room or give another folder.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, which atomically replaces `path` if the block succeeds."""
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


def as_text(value: object) -> object:
    """Keeps a spreadsheet from reading text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
