"""Estimates a program's memory from its traced form, before anything is compiled."""

from collections.abc import Iterable

import jax
from jax.extend import core

from ctd_jax.functional.vectors import PyTree

# XLA stores the results of these, and computes most others on the way to them.
STORED = {"conv_general_dilated", "dot_general", "gather", "scatter", "scan", "sort", "ffi_call", "ctd_matmul"}
ACTIVATION_COPIES = 3  # A layer's output, that output activated, and its gradient.


def activation_bytes(jaxpr: core.Jaxpr) -> int:
    """Returns about what one forward pass and its gradients need."""

    def stored(jaxpr: core.Jaxpr) -> int:
        return sum(
            size_of(value.aval for value in equation.outvars)
            if equation.primitive.name in STORED
            else max(map(stored, core.jaxprs_in_params(equation.params)), default=0)
            for equation in jaxpr.eqns
        )

    return ACTIVATION_COPIES * stored(jaxpr)


def size_of(arrays: Iterable[PyTree]) -> int:
    """Returns the bytes of arrays, or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(list(arrays)))
