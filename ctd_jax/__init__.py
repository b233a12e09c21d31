"""Composition through Decomposition in JAX.

`run` loads on first use, so that `ctd_jax.metrics` can be imported without JAX.
"""

import importlib
from typing import Any

from ctd_jax.errors import UserError

__version__ = "0.1.0"
__all__ = ["UserError", "load_config", "run", "run_together"]

_HOMES = {
    "load_config": "ctd_jax.config",
    "run": "ctd_jax.training.experiment",
    "run_together": "ctd_jax.training.experiment",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("ctd_jax.metrics")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ctd_jax' has no attribute {name!r}")
