"""Loads the compiled kernels, and calls them. A jaxlib other than the one that they were built for may refuse them."""

import ctypes
import functools
import importlib.machinery
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.extend
import numpy as np
from jax import Array

# A kernel whose results change their meaning takes a new name, so that an older build is refused.
KERNELS = ("convolution", "summarise", "perceptron", "gru", "lstm")
CALLS = [f"ctd_{name}{way}" for name in KERNELS for way in ("", "_back")]
CALLS += ["ctd_threefry", "ctd_matmul", "ctd_optimise", "ctd_clip"]
LINE = 16  # `kLine` in vectors.h.
VECTORS = {16: "AVX-512", 8: "AVX2", 4: "portable"}


class Library(NamedTuple):
    """`lanes` is the floats in this CPU's widest vector, or 0 without the kernels. `note` names it, or says why not."""

    lanes: int
    note: str


@functools.cache
def library() -> Library:
    found = importlib.machinery.PathFinder.find_spec("_calls", [str(Path(__file__).parent)])
    if not found or not found.origin:
        return Library(0, "the kernels were not compiled at install, which needs a C++ compiler")
    return load(found.origin)


def load(path: str) -> Library:
    try:
        compiled = ctypes.CDLL(path)
        jax.extend.backend.get_backend("cpu")  # Before it starts, a refusal would come later and stop JAX itself.
        for name in CALLS:
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(compiled, name)), platform="cpu")
    except (OSError, AttributeError, RuntimeError) as error:
        return Library(0, f"the kernels do not load ({error}); install ctd-jax again")
    return Library(lanes := compiled.ctd_widest_lanes(), VECTORS[lanes])


def lanes_for(*arrays: Array) -> int:
    """Returns the library's `lanes`, or 0 where it does not apply. It knows only the CPU and single precision."""
    single = not jax.config.values["jax_enable_x64"] and all(one.dtype == np.float32 and one.size for one in arrays)
    return library().lanes if single and jax.default_backend() == "cpu" else 0


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float32)


def call(name: str, results: list[jax.ShapeDtypeStruct], *arrays: Array, **attributes: float) -> Any:
    function = jax.ffi.ffi_call(name, results, vmap_method="sequential")
    typed = {key: (np.float32 if isinstance(value, float) else np.int64)(value) for key, value in attributes.items()}
    return tuple(function(*arrays, **typed))


def call_in_place(name: str, first: Sequence, changed: Sequence[Array], last: Sequence, lanes: int) -> list[Array]:
    """Calls a kernel whose results are the `changed` arrays, between its `first` and its `last` arguments."""
    aliases = {len(first) + number: number for number in range(len(changed))}
    results = [floats(*array.shape) for array in changed]
    function = jax.ffi.ffi_call(name, results, vmap_method="sequential", input_output_aliases=aliases)
    return list(function(*first, *changed, *last, lanes=np.int64(lanes)))
