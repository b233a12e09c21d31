"""What Slurm says of our jobs, and which job each cell was last given to.

submitit takes every state that it does not know for the end of a job, and asks only `sacct`, which needs accounting.
"""

import getpass
import math
import subprocess
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from ctd_jax.files import write_text

GONE = "GONE"  # Not in the queue, and with no account of how it ended.
LOST = frozenset({"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"})  # Through no fault of the job.
ENDED = LOST | {GONE, "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE", "REVOKED"}
SECONDS_BETWEEN_POLLS = (1, 30)  # The longer a sweep has waited, the less often it asks.


class Queue:
    """A job has ended when two polls in a row say so. One alone may fall between its end and its requeueing."""

    def __init__(self) -> None:
        self._began, self._polled = time.monotonic(), -math.inf
        self._suspected: dict[str, str] = {}

    def ended(self, jobs: Collection[str]) -> dict[str, str]:
        """Returns the last state of each of these jobs that has ended, or nothing if it is too soon to ask again."""
        least, most = SECONDS_BETWEEN_POLLS
        if time.monotonic() - self._polled < min(most, max(least, (time.monotonic() - self._began) / 10)):
            return {}
        earlier, self._suspected, self._polled = self._suspected, ended_now(jobs), time.monotonic()
        return {job: state for job, state in self._suspected.items() if job in earlier}


def ended_now(jobs: Collection[str]) -> dict[str, str]:
    """Asks the queue, and the accounts about jobs that have left it. A job of which neither can tell has not ended."""
    if not jobs:
        return {}
    queued = _states("squeue", "--noheader", "--states=all", f"--user={getpass.getuser()}", "--all", "--format=%i|%T")
    left = [job for job in jobs if job not in (queued or {})]
    accounts = (
        _states("sacct", "-o", "JobID,State,NodeList", "--parsable2", *(f for job in left for f in ("-j", job)))
        if left
        else {}
    )
    states = ({} if queued is None else dict.fromkeys(left, GONE)) | (accounts or {}) | (queued or {})
    ended = ENDED - LOST if queued is None else ENDED  # The accounts say the same of a job that will be requeued.
    return {job: states[job] for job in jobs if states.get(job) in ended}


def cancel(jobs: Collection[str]) -> None:
    for job in jobs:
        subprocess.run(["scancel", job], check=False, capture_output=True)


def _states(*command: str) -> dict[str, str] | None:
    """Returns None if the command fails, as when the controller is busy or keeps no accounts."""
    try:
        lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    rows = [line.replace("|", " ").split() for line in lines]
    return {row[0]: row[1].rstrip("+") for row in rows if len(row) > 1}


class Ledger:
    """A file for each cell that has a job, with the job's id. It lets a later sweep find the jobs of an earlier one."""

    def __init__(self, logs: Path) -> None:
        self._folder = logs / "submitted"

    def job_of(self, cell: str) -> str:
        path = self._folder / cell
        return job if path.exists() and (job := path.read_text().strip()).isdecimal() else ""

    def enter(self, cells: Iterable[str], job: str) -> None:
        for cell in cells:
            write_text(self._folder / cell, job + "\n")

    def strike(self, cells: Iterable[str]) -> None:
        for cell in cells:
            (self._folder / cell).unlink(missing_ok=True)
