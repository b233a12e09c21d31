"""Where caches live, and writing a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ctd_jax.errors import UserError


def cache_folder() -> Path:
    """Returns the folder for compiled programs and prepared data sets."""
    return Path(os.environ.get("CTD_CACHE_DIR") or "~/.cache/ctd-jax").expanduser().absolute()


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
