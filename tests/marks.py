"""Skips for accelerators and extras. Importing this starts JAX, so `conftest` must have set the devices first."""

import importlib.util
import shutil

import jax
import pytest

from ctd_jax import kernels


def needs_cpu(reason):
    return pytest.mark.skipif(jax.default_backend() != "cpu", reason=reason)


ON_CPU = needs_cpu("is about the CPU's compiler")
SEVERAL_DEVICES = needs_cpu("takes the CPU for several devices")
ANY_COMPANY = needs_cpu("on an accelerator, rounding depends on the number of seeds")
BACKBONES = pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="needs the extra backbones")
KERNELS = pytest.mark.skipif(  # Where there is a compiler, kernels that are missing are a failure.
    jax.default_backend() != "cpu" or not (kernels.library().lanes or shutil.which("c++")),
    reason="the direct convolution needs a CPU, and a C++ compiler at install",
)
