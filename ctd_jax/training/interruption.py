"""When to save a snapshot: at intervals, and once more when SIGINT or SIGTERM asks the run to stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ctd_jax.errors import Interrupted
from ctd_jax.training import hosts

SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Watch:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._saved = seconds, time.monotonic()
        self.signal = 0

    def attend(self, save: Callable[[], None]) -> None:
        """Calls `save` if it is due in any process, and raises `Interrupted` if any was signalled."""
        states = hosts.from_all([self.signal, time.monotonic() - self._saved >= self._seconds])
        received, due = map(max, zip(*states, strict=True))
        if received or due:
            save()
            self._saved = time.monotonic()
        if received:
            raise Interrupted(received)


@contextlib.contextmanager
def watching(seconds: float) -> Iterator[Watch]:
    """Holds signals back until the watch is next attended. A second Ctrl-C does not wait."""
    watch = Watch(seconds)

    def note(number: int, _: Any) -> None:
        if watch.signal == number == signal.SIGINT:
            raise Interrupted(number)
        watch.signal = int(number)

    with contextlib.ExitStack() as restore:
        for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            restore.callback(signal.signal, number, signal.signal(number, note))
        yield watch
    if watch.signal:
        raise Interrupted(watch.signal)
