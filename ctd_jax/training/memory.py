"""How much of the machine's cores and memory this process may count on. Imports no JAX."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SIBLINGS = "CTD_SIBLING_JOBS"  # A sweep tells its jobs in this variable how many run on the machine at once.


def cpu_cores() -> int:
    """Returns the cores that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def sibling_jobs() -> int:
    return int(os.environ.get(SIBLINGS, 1))


def host_memory() -> int:
    """Returns the least of what is free, what a container or other cgroup allows, and what Slurm has granted."""
    memory = psutil.virtual_memory()
    return min([memory.available + psutil.Process().memory_info().rss, *_cgroup_limits(), *_slurm_limits(memory.total)])


def _cgroup_limits() -> Iterator[int]:
    """A limit may be set on any ancestor of the process's group, in either version of the hierarchy."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            names = ("memory.limit_in_bytes",) if controllers else ("memory.max", "memory.high")
            for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                for name in names:
                    with contextlib.suppress(OSError, ValueError):  # There is no such file, or it says "max".
                        yield int((CGROUPS / controllers / folder / name).read_text())


def _slurm_limits(total: int) -> Iterator[int]:
    """A cluster need not enforce its grants. A job that was granted no amount takes its cores' share of the node."""
    if "SLURM_JOB_ID" not in os.environ:
        return
    cores = int(os.environ.get("SLURM_CPUS_ON_NODE", cpu_cores()))
    per_node, per_core = (int(os.environ.get(f"SLURM_MEM_PER_{unit}", 0)) for unit in ("NODE", "CPU"))
    yield 2**20 * (per_node or per_core * cores) or total * cores // (os.cpu_count() or 1)
