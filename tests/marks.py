"""Skips for accelerators. Importing this starts JAX, so it must come after `conftest` has set the devices."""

import jax
import pytest


def needs_cpu(reason):
    return pytest.mark.skipif(jax.default_backend() != "cpu", reason=reason)


SEVERAL_DEVICES = needs_cpu("takes the CPU for several devices")
ANY_COMPANY = needs_cpu("on an accelerator, rounding depends on the number of seeds")
