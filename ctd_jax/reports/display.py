"""Shows a run's progress: a bar on a terminal, and plain lines when piped."""

import contextlib
import datetime
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import rich.progress
from rich.console import Console

from ctd_jax.progress import SECONDS_BETWEEN_LINES, Progress
from ctd_jax.runs.stages import label


class Display(Progress):
    """Counts work in images, so that time left spans all stages. A stage's first burst compiles, and is not timed."""

    def __init__(self, console: Console, bar: rich.progress.Progress | None) -> None:
        self._console, self._bar = console, bar
        self._done = self._timed_images = 0
        self._timed_seconds = self._last_line = 0.0
        self.workdir = Path()

    def opened(self, workdir: Path, data: str) -> None:
        self.workdir = workdir
        self._say(f"Run folder: {workdir}\nData: {data}")

    def planned(self, stages: Mapping[str, tuple[int, int]]) -> None:
        self._stages = stages
        self._done = self._timed_images = 0
        self._timed_seconds = 0.0
        self._total = sum(steps * images for steps, images in stages.values())
        if self._bar:
            self._task = self._bar.add_task("", total=self._total, status="")

    def began(self, stage: str) -> None:
        self._stage, self._step, self._last_burst, self._is_cap = stage, 0, 0.0, False
        before = itertools.takewhile(lambda name: name != stage, self._stages)
        self._done = sum(math.prod(self._stages[name]) for name in before)
        self._show("compiling", always=True)

    def may_stop_early(self) -> None:
        self._is_cap = True

    def resumed(self, step: int) -> None:
        self._step = step
        self._done += step * self._stages[self._stage][1]
        self._say(f"{label(self._stage)}: resuming at step {step:,}")

    def advanced(self, steps: int) -> None:
        total, images = self._stages[self._stage]
        now = time.monotonic()
        if self._last_burst:
            self._timed_images += steps * images
            self._timed_seconds += now - self._last_burst
        self._last_burst = now
        self._step += steps
        self._done += steps * images
        status = f"step {self._step:,} of {total:,}"
        if self._is_cap:
            status = f"step {self._step:,} of at most {total:,}, until validation stops improving"
        elif self._timed_images:
            left = (self._total - self._done) * self._timed_seconds / self._timed_images
            status += f", {datetime.timedelta(seconds=round(left))} left"
        self._show(status, always=self._step == total)

    def scoring(self) -> None:
        if self._bar:
            self._bar.update(self._task, description="Scoring", status="")
        else:
            self._say("Scoring")

    def _show(self, status: str, always: bool) -> None:
        if self._bar:
            self._bar.update(self._task, description=label(self._stage), completed=self._done, status=status)
        elif always or time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._say(f"{label(self._stage)}: {status}")

    def _say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)


@contextlib.contextmanager
def display(console: Console) -> Iterator[Display]:
    if not console.is_terminal:
        yield Display(console, None)
        return
    columns = ("{task.description}", rich.progress.BarColumn(), "{task.percentage:3.0f}%", "{task.fields[status]}")
    with rich.progress.Progress(*columns, console=console, transient=True, refresh_per_second=2) as bar:
        yield Display(console, bar)


def default_progress() -> Progress:
    """A notebook gets plain lines, which need no widgets, and a script gets nothing."""
    if not Console().is_jupyter:
        return Progress()
    return Display(Console(markup=False, highlight=False, emoji=False, force_jupyter=False, force_terminal=False), None)
