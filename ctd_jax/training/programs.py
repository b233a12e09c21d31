"""Compiled programs: what XLA is told, and compiling in the background ahead of a program's first call."""

import contextlib
import contextvars
import functools
import logging
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from ctd_jax.training import program_cache
from ctd_jax.training.program_cache import ProgramCache

Flags = Mapping[str, Any]

# For a CPU. Seeds share the cores out, so a seed's operations go in turn. LLVM's higher levels gain nothing here.
PLAIN: Flags = {
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}
# For a step of small arrays. Cutting each of its sums into a tree of partial ones can double its time.
LIGHT: Flags = {
    **PLAIN,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # XLA's older code generator compiles sooner and in less memory. Later versions of JAX have only the newer one.
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
}
# For a step of under a millisecond, in which handing part of a loop to another thread costs more than it saves.
UNSPLIT: Flags = {**PLAIN, "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
ONCE: Flags = {**LIGHT, "xla_backend_optimization_level": 0}  # For a program that runs once and briefly.
CPU_FLAGS = {"plain": PLAIN, "light": LIGHT, "unsplit": UNSPLIT}  # A game may name one.
DETERMINISTIC: Flags = {"xla_gpu_deterministic_ops": True}
COMPILING_THREADS = 2

Preparer = Callable[["Program", tuple, Hashable], Future]  # Takes a program's arguments and their signature too.
_rehearsal: contextvars.ContextVar[Preparer | None] = contextvars.ContextVar("rehearsal", default=None)


class _Rehearsed(BaseException):
    """Ends a rehearsal at its first call of a program."""


class Program:
    """A jitted function, whose executable may be on its way from another thread."""

    def __init__(self, function: Callable[..., Any], flags: Flags, donate: bool) -> None:
        self.jitted = jax.jit(function, donate_argnums=(0,) if donate else (), compiler_options=dict(flags))
        self._ahead: dict[Hashable, Future] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        signature = structure, *((np.shape(leaf), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
        if prepare := _rehearsal.get():
            if signature not in self._ahead:
                self._ahead[signature] = prepare(self, arguments, signature)
            raise _Rehearsed
        return self.executable(signature)(*arguments)

    def executable(self, signature: Hashable) -> Callable[..., Any]:
        """Waits for the one that is on its way. Without one, the jitted function compiles when it is called."""
        ahead = self._ahead.get(signature)
        return ahead.result() if ahead and not ahead.cancelled() else self.jitted


@contextlib.contextmanager
def compiling_ahead(cache: ProgramCache | None = None) -> Iterator[Callable[..., None]]:
    """Yields `rehearse(name, function, *arguments)`, which follows a function to the first program that it would run.

    That program is traced here and compiled in a thread, and the function goes no further. A `cache` may have it
    already, under this name.
    """

    def prepare(name: str, program: Program, arguments: tuple, signature: Hashable) -> Future:
        path = cache.path(f"{name} {signature}") if cache else None
        if path and (stored := program_cache.read(path)):
            return threads.submit(program_cache.load, stored, jax.tree.leaves(arguments)[0].sharding.mesh.devices)
        lowered = program.jitted.lower(*arguments)
        return (
            threads.submit(program_cache.compile_and_save, lowered, path) if path else threads.submit(lowered.compile)
        )

    def rehearse(name: str, function: Callable[..., object], *arguments: object) -> None:
        token = _rehearsal.set(functools.partial(prepare, name))
        try:
            with contextlib.suppress(_Rehearsed):
                function(*arguments)
        finally:
            _rehearsal.reset(token)

    threads = ThreadPoolExecutor(COMPILING_THREADS)
    try:
        yield rehearse
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def for_cpu(flags: Flags) -> Flags:
    """Returns those of `flags` that this CPU's XLA takes. They change only speed and rounding."""
    if not flags or jax.default_backend() != "cpu":
        return {}
    if _are_known(tuple(flags.items())):
        return flags
    return {name: value for name, value in flags.items() if _is_known(name, value)}


@functools.cache
def _is_known(name: str, value: Any) -> bool:
    if not (known := _are_known(((name, value),))):
        text = "warning: JAX %s refuses the compiler option %s, so the run may be slower. Its results are still right."
        logging.getLogger(__name__).warning(text, jax.__version__, name)
    return known


@functools.cache
def _are_known(flags: tuple[tuple[str, Any], ...]) -> bool:
    try:
        jax.jit(lambda: (), compiler_options=dict(flags)).lower().compile()
    except (RuntimeError, ValueError):
        return False
    return True
