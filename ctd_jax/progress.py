"""What a run tells its caller as it goes."""

import contextlib
import datetime
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

SECONDS_BETWEEN_LINES = 10
MIN_FOR_BAR = 16  # A shorter job gets no progress bar.


class Progress:
    """Ignores every event. Subclass it to show them.

    Attributes:
        summarises: whether a summary follows that has the warnings about the scores, so that they need no logging.
    """

    summarises = False

    def opened(self, workdir: Path, data: str) -> None:
        """The run has its folder, and `data` says what it trains on."""

    def planned(self, stages: Mapping[str, tuple[int, int]]) -> None:
        """These stages remain, each with its number of steps and of images per step."""

    def began(self, stage: str) -> None:
        """A stage is about to compile and train."""

    def may_stop_early(self) -> None:
        """The stage that has begun ends when validation stops improving, so its number of steps is only a cap."""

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
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in shown
        shown.add(record.getMessage())
        return new

    with contextlib.ExitStack() as restore:
        for handler in logging.getLogger("ctd_jax").handlers:
            handler.addFilter(is_new)
            restore.callback(handler.removeFilter, is_new)
        yield


@contextlib.contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Yields a list that gains the text of each of the package's warnings."""
    texts: list[str] = []

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            texts.append(record.getMessage().removeprefix("warning: "))
            if not has_handlers and logging.lastResort:  # Adding this handler turns off Python's default one.
                logging.lastResort.handle(record)

    log = logging.getLogger("ctd_jax")
    has_handlers = log.hasHandlers()
    log.addHandler(recorder := Recorder(logging.WARNING))
    try:
        yield texts
    finally:
        log.removeHandler(recorder)


@contextlib.contextmanager
def counting(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Shows progress on stderr: a bar on a terminal, and otherwise a line now and then.

    Args:
        title: what the work is.
        total: the number of pieces of work.

    Yields:
        A function to call after each piece.
    """
    import rich.progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, force_jupyter=False)
    columns = (
        title,
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
    )
    shown, last_line = total > MIN_FOR_BAR, time.monotonic()
    with rich.progress.Progress(
        *columns, console=console, transient=True, disable=not (shown and console.is_terminal)
    ) as bar:
        task = bar.add_task("", total=total)

        def advance() -> None:
            nonlocal last_line
            bar.advance(task)
            done, left = int(bar.tasks[0].completed), bar.tasks[0].time_remaining
            if shown and bar.disable and (done in (1, total) or time.monotonic() - last_line > SECONDS_BETWEEN_LINES):
                last_line = time.monotonic()
                console.print(
                    f"{title}: {done:,} of {total:,}" + (f", {datetime.timedelta(seconds=left)} left" if left else "")
                )

        yield advance
