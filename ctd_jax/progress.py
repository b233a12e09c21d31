"""What a run tells its caller as it goes."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path


class Progress:
    """Ignores every event. Subclass it to show them."""

    def opened(self, workdir: Path, data: str) -> None:
        """The run has its folder, and `data` says what it trains on."""

    def planned(self, stages: Mapping[str, tuple[int, int]]) -> None:
        """These stages remain, each with its number of steps and of images per step."""

    def began(self, stage: str) -> None:
        """A stage is about to compile and train."""

    def resumed(self, step: int) -> None:
        """The stage goes on from a snapshot of this step."""

    def advanced(self, steps: int) -> None:
        """All seeds took this many more steps."""

    def scoring(self) -> None:
        """Training is over."""


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Shows the package's notes and warnings as plain lines."""
    log = logging.getLogger("ctd_jax")
    log.addHandler(handler := logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False  # Libraries give the root logger a handler of their own.
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True


@contextlib.contextmanager
def logging_once() -> Iterator[None]:
    """Shows each line only the first time, where many runs would say the same."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    with contextlib.ExitStack() as restore:
        for handler in logging.getLogger("ctd_jax").handlers:
            handler.addFilter(is_new)
            restore.callback(handler.removeFilter, is_new)
        yield
