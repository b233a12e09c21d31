"""Keeps a run's compiled programs, so that the same command need not trace them again.

JAX's own cache finds a program by its traced form, and tracing is a third of a short run. This one finds it by all
that decides that form. It cannot know a user's code, so it serves only a process in which none has run.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import pickle
import platform
import threading
from collections.abc import Iterable
from pathlib import Path

import jax
from jax.experimental import serialize_executable

from ctd_jax import kernels
from ctd_jax.files import cache_folder, replacing
from ctd_jax.training.memory import cpu_cores

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")


class ProgramCache:
    """The programs of one run, whose config and data `description` states in full."""

    def __init__(self, description: str) -> None:
        self._identity = repr((description, _environment()))

    def path(self, name: str) -> Path:
        """Returns the file of a program. `name` says which of the run's it is, and the shapes of its arguments."""
        return cache_folder() / "programs" / hashlib.sha256(f"{self._identity} {name}".encode()).hexdigest()


def compile_and_save(lowered: jax.stages.Lowered, path: Path) -> jax.stages.Compiled:
    """Saves only what XLA has just compiled. A program from JAX's own cache lacks the machine code to write out."""
    thread, events = threading.get_ident(), set()

    def note(event: str, **_: object) -> None:
        events.add((threading.get_ident(), event))

    jax.monitoring.register_event_listener(note)
    compiled = lowered.compile()
    if (thread, "/jax/compilation_cache/cache_misses") in events:
        content = pickle.dumps(serialize_executable.serialize(compiled))
        with contextlib.suppress(OSError), replacing(path) as draft:  # A cache that cannot be written only costs time.
            draft.write_bytes(hashlib.sha256(content).digest() + content)
    return compiled


def read(path: Path) -> bytes | None:
    """Returns what `compile_and_save` wrote, or None if that is missing or damaged."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None
    return None


def load(content: bytes, devices: Iterable[jax.Device]) -> jax.stages.Compiled:
    program, given, returned = pickle.loads(content)
    return serialize_executable.deserialize_and_load(program, given, returned, execution_devices=list(devices))


@functools.cache
def _environment() -> tuple[object, ...]:
    """Returns all but a run's config and data that could change its programs."""
    source = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*.py")):
        source.update(path.read_bytes())
    devices = jax.local_devices()
    return (
        source.hexdigest(),
        [importlib.metadata.version(name) for name in LIBRARIES],
        sorted(jax.config.values.items()),
        sorted((name, value) for name, value in os.environ.items() if name.startswith(("XLA_", "FLAX_"))),
        (platform.uname(), platform.python_version(), cpu_cores(), kernels.library()),
        (devices[0].client.platform_version, [device.device_kind for device in devices]),
    )
