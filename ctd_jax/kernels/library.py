"""Loads the compiled kernels. A jaxlib other than the one that they were built for may refuse them."""

import ctypes
import functools
import importlib.machinery
from pathlib import Path
from typing import NamedTuple

import jax
import jax.extend

CALLS = ("ctd_convolve", "ctd_convolve_back", "ctd_summarise", "ctd_summarise_back")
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
