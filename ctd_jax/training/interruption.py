"""When to save a snapshot: at intervals, and once more when a signal comes."""

import contextlib
import time
from collections.abc import Callable, Iterator

from ctd_jax import signals
from ctd_jax.training import hosts


class Watch:
    def __init__(self, seconds: float, held: signals.Held) -> None:
        self._seconds, self._held, self._saved = seconds, held, time.monotonic()

    def attend(self, save: Callable[[], None]) -> None:
        """Calls `save` if it is due or a signal has come, in any process. Then all act on that signal."""
        states = hosts.from_all([list(self._held.pending), time.monotonic() - self._saved >= self._seconds])
        received = list(dict.fromkeys(number for pending, _ in states for number in pending))
        if received or any(due for _, due in states):
            save()
            self._saved = time.monotonic()
        self._held.act_on(received)


@contextlib.contextmanager
def watching(seconds: float) -> Iterator[Watch]:
    """Holds signals back until the watch is next attended."""
    with signals.holding() as held:
        yield Watch(seconds, held)
