"""Setting JAX up: its devices, its compilation cache and, on request, the other processes of a run."""

import contextlib
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import jax

from ctd_jax.errors import UserError
from ctd_jax.files import cache_folder
from ctd_jax.training import hosts
from ctd_jax.training.memory import cpu_cores, host_memory, sibling_jobs

MIN_CPU_DEVICES = 8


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
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    detection = "deactivate" if coordinator else None
    options: dict[str, Any] = {"cluster_detection_method": detection, "coordinator_bind_address": coordinator}
    # Python answers no signal while its main thread waits within JAX.
    joining = ThreadPoolExecutor(1).submit(jax.distributed.initialize, coordinator, count, index, **options)
    try:
        while not wait([joining], timeout=0.1).done:
            pass
        joining.result()
    except KeyboardInterrupt as stop:
        print("Stopped while waiting for the other processes.", file=sys.stderr, flush=True)
        os._exit(128 + getattr(stop, "signal", signal.SIGINT))  # An orderly exit would wait for them too.
    except ValueError as error:
        raise UserError(
            f"The processes cannot meet ({error}); give --coordinator, --num-processes and --process-id."
        ) from error


def local_memory() -> int:
    """Returns the bytes that this process may count on. The host's stand in for a device that does not say."""
    on_cpu = jax.default_backend() == "cpu"
    limits = [0 if on_cpu else (device.memory_stats() or {}).get("bytes_limit", 0) for device in jax.local_devices()]
    neighbours = hosts.from_all(socket.gethostname()).count(socket.gethostname())
    return (sum(limits) if all(limits) else host_memory() // neighbours) // sibling_jobs()
