"""The signals that stop a run, and deferring them until it can stop safely. Imports no JAX."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import NoReturn, TypeAlias

from ctd_jax.errors import Interrupted

Handler: TypeAlias = Callable[[int, FrameType | None], object] | int | None  # As `signal.getsignal` returns it.


class Held:
    """Signals that have come and are yet to be acted on."""

    def __init__(self) -> None:
        self.pending: list[int] = []
        self.handlers: dict[int, Handler] = {}  # Those that were installed before.

    def note(self, number: int, _: FrameType | None) -> None:
        """Records a signal. A second Ctrl-C raises at once."""
        if number == signal.SIGINT and number in self.pending:
            raise Interrupted(number)
        self.pending.append(int(number))

    def act_on(self, numbers: Iterable[int]) -> None:
        """Raises `Interrupted`, or calls submitit's handler, which ignores SIGTERM and requeues on SIGUSR2."""
        for number in numbers:
            self.pending = [waiting for waiting in self.pending if waiting != number]
            if not _is_submitits(handler := self.handlers.get(number)):
                raise Interrupted(number)
            handler(number, None)  # type: ignore[misc, operator]


_holds: list[Held] = []


@contextlib.contextmanager
def interrupting() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP raise `Interrupted`, as Ctrl-C raises `KeyboardInterrupt`."""

    def interrupt(number: int, _: FrameType | None) -> NoReturn:
        raise Interrupted(number)

    with _handled_by(interrupt, [number for number in _stopping() if number != signal.SIGINT]):
        yield


@contextlib.contextmanager
def holding() -> Iterator[Held]:
    """Defers signals until the block ends, and then acts on those that remain. Nested blocks share the outermost."""
    if threading.current_thread() is not threading.main_thread():
        yield Held()
        return
    if _holds:
        yield _holds[0]
        return
    requeueing = [n for n in signal.valid_signals() if _is_submitits(signal.getsignal(n)) and n != signal.SIGCONT]
    held = Held()
    with _handled_by(held.note, {*_stopping(), *requeueing}) as held.handlers:
        _holds.append(held)
        try:
            yield held
        finally:
            _holds.clear()
    held.act_on(held.pending)


def _stopping() -> list[int]:
    """Returns the signals that stop a run. Under `nohup`, SIGHUP stays ignored."""
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]


def _is_submitits(handler: Handler) -> bool:
    return str(getattr(handler, "__module__", "")).startswith("submitit.")


@contextlib.contextmanager
def _handled_by(handler: Handler, numbers: Iterable[int]) -> Iterator[dict[int, Handler]]:
    previous: dict[int, Handler] = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield previous
    finally:
        for number, earlier in previous.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)  # None was set outside Python.
