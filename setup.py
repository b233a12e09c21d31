"""Compiles the CPU kernels where that is possible. The package works without them. setup.cfg has the metadata."""

import importlib.util
from pathlib import Path

from setuptools import Extension, setup

ARITHMETIC = ["-ffp-contract=fast", "-fno-trapping-math", "-fno-math-errno"]  # These let loops use vectors.

jaxlib = importlib.util.find_spec("jaxlib")
kernels = Extension(
    "ctd_jax.kernels._calls",
    ["ctd_jax/kernels/calls.cc"],
    depends=[path.as_posix() for path in Path("ctd_jax/kernels").glob("*.h")],
    include_dirs=[str(Path(jaxlib.origin).with_name("include"))] if jaxlib and jaxlib.origin else [],
    extra_compile_args=["-std=c++17", "-O3", "-g0", "-w", "-Wno-psabi", *ARITHMETIC],
    optional=True,
)
setup(ext_modules=[kernels])
