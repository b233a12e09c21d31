"""The one place where a function of one seed becomes a compiled program over all seeds."""

import contextlib
import math
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

from ctd_jax.files import cache_folder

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
            jax.config.update("jax_num_cpu_devices", max(MIN_CPU_DEVICES, min(os.cpu_count() or 1, 64)))


class Placement:
    """Spreads the seed axis over the local devices, padding it to a multiple of their number."""

    def __init__(self, num_seeds: int, batching: str) -> None:
        devices = jax.local_devices()
        per_device = math.ceil(num_seeds / len(devices))
        used = math.ceil(num_seeds / per_device)
        if jax.default_backend() == "cpu":
            used = max(used, 2)  # XLA compiles a program for one device differently, and a lone seed would round apart.
        self.mesh = Mesh(np.array(devices[:used]), ("seeds",))
        self.num_seeds = num_seeds
        self.slots = per_device * self.mesh.size
        self.sequential = batching == "sequential" or (batching == "auto" and jax.default_backend() == "cpu")

    def over_seeds(self, function: Callable[[Any, Any], Any], donate: bool = False) -> Callable[[Any, Any], Any]:
        """Compiles `function(one seed's values, values all seeds share)` under a `vmap` over the first argument.

        With sequential batching, a device takes its seeds in turn. On CPU that beats batched kernels, and every seed
        runs the same instructions whatever runs beside it.
        """

        def on_device(seeds: Any, shared: Any) -> Any:
            def one_seed(seed: Any) -> Any:
                return function(seed, shared)

            return jax.vmap(jax.custom_batching.sequential_vmap(one_seed) if self.sequential else one_seed)(seeds)

        sharded = jax.shard_map(
            on_device, mesh=self.mesh, in_specs=(Spec("seeds"), Spec()), out_specs=Spec("seeds"), check_vma=False
        )
        return jax.jit(sharded, donate_argnums=(0,) if donate else ())

    def scatter(self, per_seed: Any) -> Any:
        """Moves host arrays with a leading seed axis to the devices."""
        slots = np.minimum(np.arange(self.slots), self.num_seeds - 1)
        padded = jax.tree.map(lambda array: np.asarray(array)[slots], per_seed)
        return jax.device_put(padded, NamedSharding(self.mesh, Spec("seeds")))

    def share(self, shared: Any) -> Any:
        return jax.device_put(shared, NamedSharding(self.mesh, Spec()))

    def gather(self, per_seed: Any) -> Any:
        """Copies arrays back to the host, without the padding."""
        return jax.tree.map(lambda array: np.array(array)[: self.num_seeds], per_seed)
