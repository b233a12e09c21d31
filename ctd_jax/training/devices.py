"""Setting JAX up: its devices, its compilation cache and, on request, the other processes of a run."""

import contextlib
import os

import jax
import psutil

from ctd_jax.errors import UserError
from ctd_jax.files import cache_folder

MIN_CPU_DEVICES = 8


def cpu_cores() -> int:
    """Returns the cores that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure_jax() -> None:
    """Turns on the compilation cache and splits the CPU into devices, unless the user has settled either.

    XLA's threads gain little within one small seed, so seeds get a device each and the system shares the cores out.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "xla"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    flagged = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and not flagged:
        with contextlib.suppress(RuntimeError):  # JAX is already running: its devices will do.
            jax.config.update("jax_num_cpu_devices", max(MIN_CPU_DEVICES, min(cpu_cores(), 64)))


def join_processes(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Starts `jax.distributed`. Without arguments, JAX takes them from Slurm, Open MPI or a TPU pod."""
    configure_jax()
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,
        )
    except ValueError as error:
        raise UserError(
            f"The processes cannot meet ({error}); give --coordinator, --num-processes and --process-id."
        ) from error


def local_memory() -> int:
    """Returns the bytes that this process's devices hold between them."""
    if jax.default_backend() == "cpu":
        return psutil.virtual_memory().total
    return sum(device.memory_stats()["bytes_limit"] for device in jax.local_devices())
